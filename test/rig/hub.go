package rig

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/manifests"
	"github.com/svcbridge/svcbridge/test/lab"
)

// Enrol gives a hub the shipped objects for a member, and returns the member's account once they are in
// effect. Unlike `hub join` it needs no controller manager.
func Enrol(ctx context.Context, cluster *lab.Cluster, member string) (*lab.Account, error) {
	if err := cluster.ApplyYAML(ctx, manifests.Hub+"---\n"+manifests.HubMember(member)); err != nil {
		return nil, fmt.Errorf("enrol %s: %w", member, err)
	}
	account, err := cluster.Account(ctx, hub.Namespace, hub.AccountOf(member))
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(account.Config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lab.Patience)
	defer cancel()
	// The binding for this request is the last one that is made.
	return account, lab.Poll(ctx, func() error {
		_, err := client.CoreV1().PodTemplates("").List(ctx, metav1.ListOptions{Limit: 1})
		return err
	})
}
