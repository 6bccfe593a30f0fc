package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/manifests"
	"github.com/svcbridge/svcbridge/test/lab"
)

// simulatedMember makes a daemon's requests to a hub, with an account and a connection of its own. Hundreds
// of real daemons, each with an API server, don't fit on one machine.
type simulatedMember struct {
	name   string
	client *kube.Client
}

// simulateMembers enrols members that publish as many Services as a remote of benchFleet has.
func (b *bench) simulateMembers(server *lab.TestCluster, names []string) []*simulatedMember {
	objects := []string{manifests.Hub}
	for _, name := range names {
		objects = append(objects, manifests.HubMember(name))
	}
	lab.Check(b, server.Cluster.ApplyYAML(b.ctx, strings.Join(objects, "---\n")))
	members, ctx := make([]*simulatedMember, len(names)), b.ctx
	b.parallel(len(names), func(n int) error {
		account, err := server.Cluster.Account(ctx, hub.Namespace, hub.AccountOf(names[n]))
		if err != nil {
			return err
		}
		m := &simulatedMember{name: names[n]}
		if m.client, err = kube.NewClient(hub.DefaultName, account.Config, kube.DefaultLimits); err != nil {
			return err
		}
		members[n] = m
		go m.beat(ctx)
		return m.publish(ctx)
	})
	return members
}

func (m *simulatedMember) publish(ctx context.Context) error {
	records := []hub.Record{{Mark: &hub.Mark{Token: m.name}}}
	for n := range servicesPerRemote {
		svc, slice := lab.Service(namespaceOf(n), nameOf(n), exported), sliceOf(n)
		svc.Spec.Type = corev1.ServiceTypeClusterIP
		for i := range slice.Endpoints {
			e := &slice.Endpoints[i]
			e.NodeName, e.TargetRef = nil, &corev1.ObjectReference{Kind: e.TargetRef.Kind, Name: e.TargetRef.Name}
		}
		records = append(records, hub.Record{Service: svc}, hub.Record{Slice: slice})
	}
	for _, record := range records {
		obj := hub.Encode(hub.NamespaceOf(m.name), record)
		_, err := m.client.CoreV1().PodTemplates(obj.Namespace).Create(ctx, obj, metav1.CreateOptions{})
		if err != nil {
			return fmt.Errorf("publish as %s: %w", m.name, err)
		}
	}
	return nil
}

// beat ignores a failure, since the reading daemons' health is checked.
func (m *simulatedMember) beat(ctx context.Context) {
	defer m.client.Close()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: m.name}}
	hub.Heartbeat{ClusterID: m.name, Instance: "default", Mark: m.name}.Store(lease)
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		_, _ = m.client.CoreV1().PodTemplates(hub.NamespaceOf(m.name)).List(ctx, metav1.ListOptions{Limit: 1})
		lease.Spec.RenewTime, lease.ManagedFields = new(metav1.NowMicro()), []metav1.ManagedFieldsEntry{{}}
		renewed, err := m.client.CoordinationV1().Leases(hub.Namespace).Update(ctx, lease, metav1.UpdateOptions{})
		if err == nil {
			lease = renewed
		}
	}, hub.HeartbeatPeriod, 0.02, false)
}

// simulateReaders has each member hold a replica's three watches and list the Leases, until the scope ends. It
// returns the count of the records that are delivered.
func (b *bench) simulateReaders(members []*simulatedMember) *atomic.Int64 {
	const watchSeconds, listPeriod = 22, 10 * time.Second
	var delivered atomic.Int64
	ctx := b.ctx
	for n, m := range members {
		core := m.client.CoreV1()
		version := lab.Must(core.PodTemplates("").List(ctx, metav1.ListOptions{Limit: 1}))(b).ResourceVersion
		type watchFunc func(context.Context, metav1.ListOptions) (watch.Interface, error)
		keepWatching := func(start watchFunc, selector string) {
			// The first watches differ in length, so that their renewals are spread as in a real fleet.
			opts := metav1.ListOptions{
				LabelSelector: selector, ResourceVersion: version, AllowWatchBookmarks: true,
				TimeoutSeconds: new(int64(1 + n%watchSeconds)),
			}
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				if watcher, err := start(ctx, opts); err == nil {
					opts.ResourceVersion = countEvents(watcher, opts.ResourceVersion, &delivered)
				}
				opts.TimeoutSeconds = new(int64(watchSeconds))
			}, 10*time.Millisecond)
		}
		go keepWatching(core.PodTemplates("").Watch, hub.LabelScope)
		go keepWatching(core.PodTemplates(hub.NamespaceOf(m.name)).Watch, "")
		go keepWatching(core.ServiceAccounts(hub.Namespace).Watch, hub.LabelMember)
		time.AfterFunc(listPeriod*time.Duration(n)/time.Duration(len(members)), func() {
			wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
				_, _ = m.client.CoordinationV1().Leases(hub.Namespace).List(ctx, metav1.ListOptions{})
			}, listPeriod)
		})
	}
	b.idle(time.Duration(b.size(int(listPeriod.Milliseconds()))) * time.Millisecond)
	return &delivered
}

// countEvents reads a watch to its end, and returns the version to go on from.
func countEvents(watcher watch.Interface, version string, count *atomic.Int64) string {
	for event := range watcher.ResultChan() {
		if obj, isObject := event.Object.(metav1.Object); isObject {
			version = obj.GetResourceVersion()
		}
		if event.Type == watch.Modified {
			count.Add(1)
		}
	}
	return version
}
