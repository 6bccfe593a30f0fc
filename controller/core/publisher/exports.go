package publisher

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/address"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/mcsapi"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// exports knows what this cluster exports. Its informers run only while there is a hub, so a daemon without
// one needs neither their memory nor their permissions.
type exports struct {
	cluster *informers.Cluster
	// services is the daemon's own cache of all Services. marker has meta.ClusterDrainMarker.
	services, marker *informers.Informer[*corev1.Service]
	requests         *informers.Informer[*mcs.ServiceExport]
	slices           *informers.SliceFollower
	// nodes is nil unless they are published.
	nodes     *informers.Informer[*corev1.Node]
	selectors []labels.Selector

	mu   sync.Mutex
	keys sets.Set[plan.Key]
}

func (p *Publisher) watchExports() error {
	opts := p.Local.ClusterOptions
	opts.PodNames, opts.PodReferences, opts.NodeNames = false, true, p.Nodes
	cluster := informers.NewCluster(kube.LocalName, p.Local.Client.Borrow(), opts)
	requests, _, err := mcsapi.New(cluster.Client)
	if err != nil {
		return fmt.Errorf("set up the client for ServiceExports: %w", err)
	}
	e := &exports{cluster: cluster, services: p.Services, marker: p.Services, keys: sets.New[plan.Key]()}
	p.exports = e
	for _, selector := range p.Selectors {
		e.selectors = append(e.selectors, p.Copiers.OptedIn(selector))
	}
	e.requests = informers.Inform(cluster, mcs.ServiceExportPluralName, requests.In,
		informers.Options[*mcs.ServiceExport]{Optional: true})
	e.requests.OnChange(func(change informers.Change[*mcs.ServiceExport]) {
		p.exportChanged(change.Name, change.Listed)
	})
	e.slices = cluster.Slices().NewFollower(func(key plan.Key) { p.queue(key, task{whole: true}) })
	e.slices.OnUpdate(func(key plan.Key, slice string) { p.queue(key, task{slices: sets.New(slice)}) })
	if marker := meta.ClusterDrainMarker; cluster.Namespace != "" && cluster.Namespace != marker.Namespace {
		e.marker = informers.Inform(cluster, "services", cluster.Client.CoreV1().Services,
			informers.Options[*corev1.Service]{Namespace: marker.Namespace, Name: marker.Name, IfAllowed: true})
		e.marker.OnChange(p.ServiceChanged)
	}
	if p.Nodes {
		client := func(string) typedcorev1.NodeInterface { return cluster.Client.CoreV1().Nodes() }
		e.nodes = informers.Inform(cluster, "nodes", client, informers.Options[*corev1.Node]{Trim: address.TrimNode})
		e.nodes.OnChange(func(change informers.Change[*corev1.Node]) {
			if !reflect.DeepEqual(address.NodeOf(change.Old), address.NodeOf(change.New)) {
				p.queue(nodesKey, task{whole: true})
			}
		})
	}
	return nil
}

func (e *exports) cacheOf(key plan.Key) *informers.Informer[*corev1.Service] {
	if key == meta.ClusterDrainMarker {
		return e.marker
	}
	return e.services
}

// exported returns a key's Service if it is exported, and its ServiceExport if it has one.
func (e *exports) exported(key plan.Key) (*corev1.Service, *mcs.ServiceExport) {
	svc, request := e.cacheOf(key).Get(key), e.requests.Get(key)
	if svc == nil || !e.cluster.Originals.Matches(labels.Set(svc.Labels)) {
		return nil, nil
	}
	if slices.Contains(plan.SplitList(svc.Annotations[plan.AnnotationExportTo]), "!*") {
		return nil, nil // No cluster may import it.
	}
	if request != nil && request.DeletionTimestamp == nil {
		return svc, request
	}
	if slices.ContainsFunc(e.selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(svc.Labels)) }) {
		return svc, nil
	}
	return nil, nil
}

// drainMarker returns a key's Service if that drains its namespace or the cluster, or tries to.
func (e *exports) drainMarker(key plan.Key) *corev1.Service {
	svc := e.cacheOf(key).Get(key)
	if key.Name != meta.DrainMarker || svc == nil || !metav1.HasAnnotation(svc.ObjectMeta, meta.AnnotationDrain) {
		return nil
	}
	return svc
}

// refresh follows a key's slices if it is exported. It reports whether the key has records, or had until now.
func (e *exports) refresh(key plan.Key) (concerned bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	svc, _ := e.exported(key)
	e.slices.Follow(key, svc != nil)
	if svc != nil || e.drainMarker(key) != nil {
		e.keys.Insert(key)
		return true
	}
	had := e.keys.Has(key)
	e.keys.Delete(key)
	return had
}

func (e *exports) allKeys() []plan.Key {
	e.mu.Lock()
	defer e.mu.Unlock()
	keys := slices.Collect(maps.Keys(e.keys))
	if e.nodes != nil {
		keys = append(keys, nodesKey)
	}
	return keys
}

// records returns those of a key, in the order in which to write them. loaded is false while its slices are
// being fetched.
func (e *exports) records(key plan.Key) (records []hub.Record, loaded bool) {
	if key == nodesKey {
		if e.nodes != nil {
			for _, node := range e.nodes.List() {
				records = append(records, nodeRecord(node))
			}
		}
		return records, true
	}
	svc, request := e.exported(key)
	if svc != nil {
		list, loaded := e.slices.Of(key)
		return serviceRecords(svc, request, list), loaded
	}
	if marker := e.drainMarker(key); marker != nil {
		return []hub.Record{markerRecord(marker)}, true
	}
	return nil, true
}

// confirm checks the caches of a key with consistent reads. A Service that goes from a label to a
// ServiceExport must not seem to have neither, only because one of the two watches is behind.
func (e *exports) confirm(ctx context.Context, key plan.Key) error {
	// The record of what this daemon can't see is from before its namespace or its permissions were narrowed.
	isOutside := e.cluster.Namespace != "" && key.Namespace != e.cluster.Namespace && key != meta.ClusterDrainMarker
	if isOutside || !e.cacheOf(key).Installed() {
		return nil
	}
	noService, err := e.cacheOf(key).Confirm(ctx, key)
	if noService || e.cacheOf(key) != e.services {
		return err
	}
	_, requestErr := e.requests.Confirm(ctx, key)
	return errors.Join(err, requestErr)
}
