package link

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// Cluster is one end of any number of links.
type Cluster struct {
	// Name is what the other clusters call it.
	Name string
	// Context and Config are the caller's way to it. Unlink accepts a cluster without them.
	Context string
	Config  *rest.Config
	Address

	client  *kube.Client
	objects dynamic.Interface
	// id is "" if the caller may not read it.
	id              string
	identityService *corev1.Service
	// deployments are those in the daemon's namespace, unless deploymentsErr says why they are unknown.
	deployments    []appsv1.Deployment
	deploymentsErr error
	// unusable says why no link can be changed at this end.
	unusable error
	// loginFix, if set, replaces the advice for a caller who lacks a permission.
	loginFix string
	// storing lets the links of a mesh write the Secret in turn, and not into conflicts.
	storing sync.Mutex
}

// Address is what the flags say of how daemons reach a cluster. A nil part stays as it is stored, and an
// empty one goes back to what the context gives.
type Address struct{ Server, ServerName, ProxyURL *string }

// connect makes the first requests, so that an unreachable cluster is waited for only once.
func (c *Cluster) connect(ctx context.Context, options *Options) (err error) {
	if c.client, c.objects, err = options.dial(c.Name, c.Config); err != nil {
		return err
	}
	if c.id, err = remotes.ReadClusterID(ctx, c.client); err != nil {
		return c.failure(err)
	}
	c.identityService = remotes.FindIdentityService(ctx, c.client, "")
	return nil
}

func (c *Cluster) close() {
	if c.client != nil {
		c.client.Close()
	}
}

// checkInstalled finds a likely mistake before anything is written.
func (c *Cluster) checkInstalled(ctx context.Context, namespace string) error {
	_, err := c.client.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf(
			"the context %s has no namespace %q; install svcbridge there first, or name its namespace with -n",
			c.Context, namespace)
	}
	if apierrors.IsForbidden(err) {
		return nil
	}
	return c.failure(err)
}

func (c *Cluster) readDeployments(ctx context.Context, namespace string) {
	list, err := c.client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
	c.deploymentsErr = c.failure(err)
	if err == nil {
		c.deployments = list.Items
	}
}

// otherNames returns what the cluster's daemons call it, where that is not its Name.
func (c *Cluster) otherNames() (names []string) {
	for _, deployment := range c.deployments {
		for _, container := range deployment.Spec.Template.Spec.Containers {
			for _, arg := range container.Args {
				if own, isName := strings.CutPrefix(arg, "--cluster-name="); isName && own != c.Name &&
					!strings.Contains(own, "$") {
					names = append(names, own)
				}
			}
		}
	}
	return names
}

// nameWarnings tells of a daemon that calls its cluster something else than its readers will.
func (c *Cluster) nameWarnings() (warnings []string) {
	for _, own := range c.otherNames() {
		warnings = append(warnings,
			fmt.Sprintf("the daemon of the context %s calls its cluster %q, and the link calls it %s; "+
				"clusterset needs one name everywhere, so unlink, and link again with --name or --mesh "+
				"NAME=CONTEXT", c.Context, own, c.Name))
	}
	return warnings
}

// ignores reports whether no daemon would read a Secret. That is false for a namespace without Deployments,
// since a cluster may be linked before svcbridge is installed.
func (c *Cluster) ignores(secret cache.ObjectName) bool {
	isSecret := func(volume corev1.Volume) bool {
		return volume.Secret != nil && volume.Secret.SecretName == secret.Name ||
			volume.Projected != nil &&
				slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool {
					return source.Secret != nil && source.Secret.Name == secret.Name
				})
	}
	mounts := func(d appsv1.Deployment) bool { return slices.ContainsFunc(d.Spec.Template.Spec.Volumes, isSecret) }
	return len(c.deployments) > 0 && !slices.ContainsFunc(c.deployments, mounts)
}

func (c *Cluster) mountWarnings(secret cache.ObjectName) []string {
	if !c.ignores(secret) {
		return nil
	}
	return []string{fmt.Sprintf("no Deployment of the context %s mounts the Secret %s, so the link has no effect yet; "+
		"add mirror or clusterset to the daemon's controllers, or name its Secret with -n and --remotes-secret",
		c.Context, secret)}
}

// failure names the cluster and the fix for a request's error, which may be nil.
func (c *Cluster) failure(err error) error {
	if err == nil {
		return nil
	}
	fix := cmp.Or(c.loginFix, "log in as an administrator, or have one apply the output of `link --dry-run`")
	return fmt.Errorf("the context %s: %w; %s", c.Context, err, kube.FixFor(err, fix))
}
