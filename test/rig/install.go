package rig

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/lab/programs"
)

// Install applies the roles of the manifests: the base's, every component's,
// and the one for remote clusters.
func Install(ctx context.Context, cluster *lab.Cluster) error {
	root, err := programs.RepoRoot()
	if err != nil {
		return err
	}
	args := []string{"apply", "--server-side", "--validate=false", "-n", Namespace}
	for _, pattern := range []string{
		"remote/reader.yaml", "remote/nodes/rbac.yaml", "base/rbac.yaml", "cluster-rbac/rbac.yaml",
		"components/*/rbac.yaml",
	} {
		files, _ := filepath.Glob(filepath.Join(root, "manifests", pattern)) // the patterns are valid
		for _, file := range files {
			args = append(args, "-f", file)
		}
	}
	_, err = cluster.Kubectl(ctx, args...)
	return err
}

// NewAccount makes the account for an instance, in a cluster that has had
// Install. It has the base roles and those of the named components.
func NewAccount(
	ctx context.Context, cluster *lab.Cluster, instance string, components ...string,
) (*lab.Account, error) {
	account, err := cluster.Account(ctx, Namespace, instance)
	if err != nil {
		return nil, err
	}
	if err := grantElection(ctx, cluster, instance); err != nil {
		return nil, fmt.Errorf("grant the election role: %w", err)
	}
	for _, component := range components {
		if err := cluster.Grant(ctx, account, "", "svcbridge-"+component); err != nil {
			return nil, err
		}
	}
	return account, cluster.Grant(ctx, account, "", "svcbridge")
}

// grantElection copies the shipped Role, which names the default instance's Lease.
func grantElection(ctx context.Context, cluster *lab.Cluster, instance string) error {
	rbac := cluster.Client.RbacV1()
	role, err := rbac.Roles(Namespace).Get(ctx, "svcbridge-election", metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, rule := range role.Rules {
		if i := slices.Index(rule.ResourceNames, "svcbridge-default"); i >= 0 {
			rule.ResourceNames[i] = "svcbridge-" + instance
		}
	}
	role.ObjectMeta = metav1.ObjectMeta{Name: "election-" + instance}
	if _, err := rbac.Roles(Namespace).Create(ctx, role, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err = rbac.RoleBindings(Namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: Namespace, Name: instance}},
	}, metav1.CreateOptions{})
	return err
}
