package controller

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/controller/core/address"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// This file tells the pipeline which addresses are the local cluster's own, and requeues the keys whose
// written endpoints have become so.

const (
	// localBatch is how long new local addresses are collected, since all written slices are searched for them.
	localBatch = time.Second
	// nodesPeriod is how often all Nodes are listed. Their ranges never change, so a watch would bring
	// only their heartbeats. A new Node is read as soon as it has a Pod.
	nodesPeriod = 10 * time.Minute
	nodesRetry  = 30 * time.Second
	// nodesGrace is how long the first plans wait for the Nodes.
	nodesGrace = 5 * time.Second
	// maxSingleNodes is the number of new Nodes from which one list of all costs less.
	maxSingleNodes = 20
)

// localAddresses keeps an address.Local current.
type localAddresses struct {
	*address.Local
	manager *Manager
	// controllers are those that leave out local addresses.
	controllers       sets.Set[string]
	changed, newNodes chan struct{}
}

// watchLocalAddresses adds to the caches that all controllers share, so that nothing is planned before
// the local addresses are known.
func (m *Manager) watchLocalAddresses(controllers []Definition) {
	l := &localAddresses{
		Local: address.NewLocal(), manager: m, controllers: sets.New[string](),
		changed: make(chan struct{}, 1), newNodes: make(chan struct{}, 1),
	}
	m.localAddresses, m.Caches.LocalUse = l.Local, l.UseOf
	for _, c := range controllers {
		if c.AvoidsLocalAddresses {
			l.controllers.Insert(c.Name)
		}
	}
	if l.controllers.Len() == 0 {
		return
	}
	m.Local.Services(labels.Everything()).OnChange(func(change informers.Change[*corev1.Service]) {
		l.ReplaceService(change.Old, change.New)
		signal(l.changed)
	})
	informers.Inform(m.Local, "endpointslices", m.Local.Client.DiscoveryV1().EndpointSlices,
		informers.Options[*discoveryv1.EndpointSlice]{
			Selector: labels.SelectorFromSet(labels.Set{discoveryv1.LabelManagedBy: meta.SliceController}),
			Trim:     address.TrimPodSlice,
		}).OnChange(func(change informers.Change[*discoveryv1.EndpointSlice]) {
		l.ReplaceSlice(change.Old, change.New)
		signal(l.changed)
	})
	asked := make(chan struct{})
	m.Local.Go(func(ctx context.Context) { l.followNodes(ctx, sync.OnceFunc(func() { close(asked) })) })
	m.Local.Go(l.followNews)
	// The Nodes only add evidence, so a list that is slow or fails must not stop all writes.
	m.Local.ReadOnce("Nodes", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, nodesGrace)
		defer cancel()
		await(ctx, asked)
		return nil
	})
}

// IgnoresPodRanges reports whether the local network plugin is known not to use the Nodes' ranges.
func (m *Manager) IgnoresPodRanges() bool { return m.localAddresses.IgnoresPodRanges() }

// signal wakes the reader of a channel with room for one value, unless that is due already.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (l *localAddresses) followNews(ctx context.Context) {
	for await(ctx, l.changed) && kube.Pause(ctx, localBatch) == nil {
		l.requeueAffected(l.TakeNews())
		signal(l.newNodes)
	}
}

// followNodes calls asked after each attempt to read Nodes.
func (l *localAddresses) followNodes(ctx context.Context, asked func()) {
	listAll := time.NewTimer(0)
	defer listAll.Stop()
	// newNodes is nil while the Nodes can't be read, since asking for single ones would fail too.
	var newNodes chan struct{}
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-listAll.C:
			listAll.Reset(nodesPeriod)
			err = l.readNodes(ctx)
		case <-newNodes:
			if names := l.TakeUnknownNodes(); len(names) > 0 {
				err = l.readNodes(ctx, names...)
			}
		}
		asked()
		newNodes = nil
		switch {
		case err == nil:
			newNodes = l.newNodes
		case !apierrors.IsForbidden(err) && ctx.Err() == nil: // The permission is optional.
			klog.InfoS("The local Pod ranges stay as they were", "reason", kube.Redact(err))
			listAll.Reset(nodesRetry)
		}
	}
}

// readNodes reads the Nodes of some names, or else all. It lists them, since the daemon may not get one.
func (l *localAddresses) readNodes(ctx context.Context, names ...string) error {
	ctx, cancel := context.WithTimeout(kube.AsBulk(ctx), time.Minute)
	defer cancel()
	selectors := []fields.Selector{fields.Everything()}
	all := len(names) == 0 || len(names) > maxSingleNodes
	if !all {
		selectors = nil
		for _, name := range names {
			selectors = append(selectors, fields.OneTermEqualSelector(metav1.ObjectNameField, name))
		}
	}
	nodes := map[string]address.PodNetwork{}
	for _, selector := range selectors {
		list := func(ctx context.Context, opts metav1.ListOptions) (*corev1.NodeList, error) {
			opts.FieldSelector = selector.String()
			return l.manager.Local.Client.CoreV1().Nodes().List(ctx, opts)
		}
		err := remotes.EachListed(ctx, list, func(node *corev1.Node) { nodes[node.Name] = address.PodNetworkOf(node) })
		if err != nil {
			return fmt.Errorf("list nodes: %w", err)
		}
	}
	l.SetNodes(nodes, all)
	signal(l.changed)
	return nil
}

func (l *localAddresses) requeueAffected(news address.News) {
	if news.Addresses.Len() == 0 && !news.Ranges {
		return
	}
	isAffected := func(e discoveryv1.Endpoint) bool {
		return (news.Ranges || news.Addresses.Has(e.Addresses[0])) && l.UseOf(e.Addresses[0]) != ""
	}
	m := l.manager
	for _, source := range m.Writer.SliceSources() {
		if !l.controllers.Has(source.Controller) || source.Source == m.config.ClusterName {
			continue
		}
		affected := slices.DeleteFunc(slices.Collect(m.Writer.SlicesFrom(source)),
			func(slice *discoveryv1.EndpointSlice) bool { return !slices.ContainsFunc(slice.Endpoints, isAffected) })
		m.requeueAtOnce(slices.Values(affected))
	}
}
