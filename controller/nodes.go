package controller

import (
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/address"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
)

// nodeBatch is how long changes of nodes are collected, since each requeues every key.
const nodeBatch = 50 * time.Millisecond

// Nodes returns the one informer for a cluster's Nodes. A remote's account may lack the permission
// to read them, which then fails nothing else.
func Nodes(cluster *informers.Cluster) *informers.Informer[*corev1.Node] {
	client := func(string) typedcorev1.NodeInterface { return cluster.Client.CoreV1().Nodes() }
	return informers.Inform(cluster, "nodes", client, informers.Options[*corev1.Node]{
		Trim: address.TrimNode, IfAllowed: cluster.Name != kube.LocalName,
	})
}

// nodeList sums up a cluster's nodes. The list is made again only after a change, and a heartbeat
// is none.
type nodeList struct {
	informer *informers.Informer[*corev1.Node]
	changed  func()
	list     atomic.Pointer[func() []address.Node]
	// forbidden stays true after the permission is granted, until the first Node has arrived. The
	// cache is still empty for a moment then, which must not pass for a cluster without nodes.
	forbidden atomic.Bool
	// batching is true while a call of changed is due.
	batching atomic.Bool
}

// watchNodes returns a function that lists a cluster's nodes.
func watchNodes(cluster *informers.Cluster, changed func()) address.Nodes {
	l := &nodeList{informer: Nodes(cluster), changed: changed}
	l.reset()
	l.informer.OnChange(l.observe)
	return l.get
}

func (l *nodeList) get() (_ []address.Node, known bool) {
	if !l.informer.Installed() {
		l.forbidden.Store(true)
		return nil, false
	}
	if !l.informer.HasLoaded() {
		return nil, false
	}
	nodes := (*l.list.Load())()
	return nodes, len(nodes) > 0 || !l.forbidden.Load()
}

func (l *nodeList) reset() {
	l.list.Store(new(sync.OnceValue(func() (nodes []address.Node) {
		for _, node := range l.informer.List() {
			nodes = append(nodes, address.NodeOf(node))
		}
		return nodes
	})))
}

func (l *nodeList) observe(change informers.Change[*corev1.Node]) {
	if reflect.DeepEqual(address.NodeOf(change.Old), address.NodeOf(change.New)) {
		return
	}
	l.reset()
	l.forbidden.Store(!l.informer.Installed())
	if l.batching.CompareAndSwap(false, true) {
		time.AfterFunc(nodeBatch, func() {
			l.batching.Store(false)
			l.changed()
		})
	}
}
