package drain

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

const pollPeriod = 500 * time.Millisecond

// Change is what was done to a cluster's drains.
type Change struct {
	// ClusterID is that of the drained cluster.
	ClusterID string
	// Changed were stored or removed, and Drains are in force now.
	Changed, Drains []report.Drain
}

// Reader is what one cluster's daemon has made of a change.
type Reader struct {
	Context string `json:"context"`
	// Services counts the concerned Services that have slices of the drained cluster here.
	Services int `json:"services"`
	// Kept still send traffic to the drained cluster, which has their last ready endpoints.
	Kept []string `json:"kept"`
	// Pending don't show the change yet.
	Pending []string `json:"pending"`
	Error   string   `json:"error,omitempty"`
}

// await reads a cluster's slices until they all show the change, or for as long as wait.
func (c Change) await(ctx context.Context, client *kube.Client, wait time.Duration) Reader {
	readerID, err := remotes.ReadClusterID(ctx, client)
	if err == nil && c.ClusterID == "" {
		err = errors.New("the drained cluster's slices are recognized by its Service default/kubernetes, which this user may not read")
	}
	for deadline := time.Now().Add(wait); err == nil; err = kube.Pause(ctx, pollPeriod) {
		var reader Reader
		if reader, err = c.read(ctx, client, readerID); err != nil {
			break
		}
		if len(reader.Pending) == 0 || time.Now().After(deadline) {
			return reader
		}
	}
	return Reader{Kept: []string{}, Pending: []string{}, Error: kube.Redact(err)}
}

func (c Change) read(ctx context.Context, client kube.Clientset, readerID string) (Reader, error) {
	all, kept, pending := sets.New[string](), sets.New[string](), sets.New[string]()
	err := remotes.EachListed(ctx, func(ctx context.Context, opts metav1.ListOptions) (*discoveryv1.EndpointSliceList, error) {
		opts.LabelSelector = discoveryv1.LabelManagedBy + "=" + meta.SliceManager + "," + meta.LabelSourceCluster
		return client.DiscoveryV1().EndpointSlices(metav1.NamespaceAll).List(ctx, opts)
	}, func(slice *discoveryv1.EndpointSlice) {
		origin, _ := meta.OriginOf(slice)
		// A cluster's slices of its own endpoints have no ID.
		if cmp.Or(slice.Annotations[meta.AnnotationClusterID], readerID) != c.ClusterID || !covers(c.Changed, origin.Key) {
			return
		}
		service, shown := meta.ServiceOf(slice).String(), slice.Annotations[meta.AnnotationDrained]
		all.Insert(service)
		if covers(c.Drains, origin.Key) != (shown != "") {
			pending.Insert(service)
		} else if shown == meta.DrainKept && slices.ContainsFunc(slice.Endpoints, meta.IsReady) {
			kept.Insert(service)
		}
	})
	return Reader{Services: all.Len(), Kept: sets.List(kept), Pending: sets.List(pending)}, err
}

func covers(drains []report.Drain, service cache.ObjectName) bool {
	return slices.ContainsFunc(drains, func(d report.Drain) bool { return d.Covers(service) })
}
