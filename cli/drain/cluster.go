package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// cluster is one that stores drains, or reads the drained cluster, or both.
type cluster struct {
	// context is "" for the kubeconfig's current one.
	context string
	client  *kube.Client

	// load sets the fields below. namespaces are those that the user may read, or just "" for all.
	namespaces []string
	// drains has all that are stored in the cluster, its own and those of its sources.
	drains  []report.Drain
	mirrors []*corev1.Service
}

// load reads the cluster's Services. A team that may read only its own namespaces sees only those.
func (c *cluster) load(ctx context.Context, changed []report.Drain) error {
	err := c.loadFrom(ctx, metav1.NamespaceAll)
	if !apierrors.IsForbidden(err) {
		return err
	}
	named := sets.New[string]()
	for _, d := range changed {
		named.Insert(d.Service().Namespace)
	}
	return c.loadFrom(ctx, sets.List(named)...)
}

func (c *cluster) loadFrom(ctx context.Context, namespaces ...string) error {
	c.namespaces, c.drains, c.mirrors = namespaces, nil, nil
	for _, namespace := range namespaces {
		err := remotes.EachListed(ctx, c.client.CoreV1().Services(namespace).List, func(svc *corev1.Service) {
			ofSources, _ := report.SourceDrainsOf(svc)
			c.drains = append(c.drains, ofSources...)
			if drained, _ := meta.IsDrained(svc); drained {
				c.drains = append(c.drains, report.DrainOf(cache.MetaObjectToName(svc)))
			}
			if meta.IsGenerated(svc) && svc.Labels[meta.LabelController] == "mirror" {
				c.mirrors = append(c.mirrors, svc)
			}
		})
		if err != nil {
			return err
		}
	}
	slices.SortFunc(c.drains, report.CompareDrains)
	return nil
}

// eachSlice visits the slices that name their cluster, which are those that obey a drain.
func (c *cluster) eachSlice(ctx context.Context, visit func(*discoveryv1.EndpointSlice)) error {
	for _, namespace := range c.namespaces {
		err := remotes.EachListed(ctx,
			func(ctx context.Context, opts metav1.ListOptions) (*discoveryv1.EndpointSliceList, error) {
				opts.LabelSelector = discoveryv1.LabelManagedBy + "=" + meta.SliceManager + "," +
					meta.LabelSourceCluster + ",!" + meta.LabelImport
				return c.client.DiscoveryV1().EndpointSlices(namespace).List(ctx, opts)
			}, visit)
		if err != nil {
			return err
		}
	}
	return nil
}

// checkSource fails for a name under which the cluster has neither endpoints nor a drain. An undo
// may be repeated after the source has gone, unless another drain suggests that the name is mistyped.
func (c *cluster) checkSource(ctx context.Context, source string, undo bool) error {
	if undo && !slices.ContainsFunc(c.drains, func(d report.Drain) bool { return d.Source != "" }) {
		return nil
	}
	known := sets.New[string]()
	for _, d := range c.drains {
		known.Insert(d.Source)
	}
	for _, mirror := range c.mirrors {
		known.Insert(mirror.Labels[meta.LabelSource])
	}
	if err := c.eachSlice(ctx, func(slice *discoveryv1.EndpointSlice) {
		known.Insert(slice.Labels[meta.LabelSourceCluster])
	}); err != nil {
		return err
	}
	known.Delete("")
	switch {
	case known.Has(source):
		return nil
	case known.Len() == 0:
		return fmt.Errorf(
			"it has no endpoints from %s or from any other cluster; name the clusters that read %[1]s in --readers",
			source)
	}
	return fmt.Errorf("it has no endpoints from %s; correct --source, which can be %s",
		source, strings.Join(sets.List(known), ", "))
}

// apply stores the drains or removes them, and reads the cluster again. One that fails doesn't stop
// the others.
func (c *cluster) apply(ctx context.Context, changed []report.Drain, undo bool) error {
	err := applyEach(changed, func(d report.Drain) error {
		err := write(ctx, c.client, d, !undo)
		if err == nil {
			return nil
		}
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("can't %s %s: %w; check the name and --context", verbFor(undo), d, err)
		}
		fix := "log in as a user who may write the Service " + d.Service().String()
		if d.Namespace == "" {
			fix += ", or name your namespaces"
		}
		return fmt.Errorf("can't %s %s: %w; %s", verbFor(undo), d, err, kube.FixFor(err, fix))
	})
	if err != nil {
		return err
	}
	if err := c.load(ctx, changed); err != nil {
		return fmt.Errorf("the change is stored, but can't be read back: %w", err)
	}
	return nil
}

// drainsOf returns the stored drains of a source, or the cluster's own for "".
func (c *cluster) drainsOf(source string) []report.Drain { return ofSource(c.drains, source) }

func (c *cluster) storesAny(drains []report.Drain) bool { return containsAny(c.drains, drains) }
