package status

import (
	"context"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// StoredLosses returns the remotes whose path is lost, as far as the caller can read that in the
// slices of merged and in-place Services. It stands in for a leader that doesn't answer. An empty
// namespace means all.
func StoredLosses(ctx context.Context, client *kube.Client, instance, namespace string) sets.Set[string] {
	lost := sets.New[string]()
	list := func(ctx context.Context, options metav1.ListOptions) (*discoveryv1.EndpointSliceList, error) {
		options.LabelSelector = meta.OwnSliceSelector(instance).String() + "," + meta.LabelSourceCluster
		return client.DiscoveryV1().EndpointSlices(namespace).List(ctx, options)
	}
	// The callers have steps of their own that report an unreadable cluster.
	_ = remotes.EachListed(ctx, list, func(slice *discoveryv1.EndpointSlice) {
		if probe.StoredState(slice) == probe.PathLost {
			lost.Insert(slice.Labels[meta.LabelSourceCluster])
		}
	})
	return lost
}
