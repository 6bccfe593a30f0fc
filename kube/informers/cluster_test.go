package informers

import (
	"context"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/kube/meta"
)

func inform(c *Cluster, server *configMapServer, opts Options[*corev1.ConfigMap]) *Informer[*corev1.ConfigMap] {
	return Inform(c, "configmaps", func(string) *configMapServer { return server }, opts)
}

func TestTwoControllersShareOneInformer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, server := newTestCluster(t, 0), newConfigMapServer()
		one, two := cluster.For("one"), cluster.For("two")
		var heard atomic.Int32
		var byName func(string) []*corev1.ConfigMap
		for _, c := range []*Cluster{one, two} {
			informer := inform(c, server, Options[*corev1.ConfigMap]{Selector: labels.Everything()})
			informer.OnChange(func(Change[*corev1.ConfigMap]) { heard.Add(1) })
			byName = informer.Index(func(obj *corev1.ConfigMap) []string { return []string{obj.Name} })
		}
		run(t, cluster, func() {})
		elapse(time.Second)
		server.put(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "new"}})
		elapse(time.Second)
		if server.listCount() != 1 || heard.Load() != 2 || len(byName("new")) != 1 {
			t.Errorf("%d lists, %d calls of a handler, and the index has %v",
				server.listCount(), heard.Load(), byName("new"))
		}
		server.setFaults(faults{refuse: errRefused})
		elapse(time.Second)
		if overall := cluster.OverallState(); !one.Health.State().Failing() || !two.Health.State().Failing() ||
			strings.Contains(overall.Reason, "stops only") {
			t.Errorf("the healths are %+v, %+v and overall %+v", one.Health.State(), two.Health.State(), overall)
		}
	})
}

func TestAFailingWatchStopsOnlyTheControllersThatNeedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, common, special := newTestCluster(t, 0), newConfigMapServer(), newConfigMapServer()
		inform(cluster, common, Options[*corev1.ConfigMap]{})
		mirror, expose := cluster.For("mirror"), cluster.For("expose")
		inform(expose, special, Options[*corev1.ConfigMap]{Name: "special"})
		var changes atomic.Int32
		mirror.Health.OnChange(func() { changes.Add(1) })
		special.setFaults(faults{refuse: errRefused})
		run(t, cluster, func() {})

		elapse(time.Second)
		if !cluster.Health.State().Healthy || !mirror.Health.State().Healthy || !expose.Health.State().Failing() {
			t.Errorf("mirror has %+v, and expose %+v", mirror.Health.State(), expose.Health.State())
		}
		if overall := cluster.OverallState(); overall.Healthy ||
			!strings.HasSuffix(overall.Reason, "this stops only expose") {
			t.Errorf("the overall health is %+v", overall)
		}
		special.setFaults(faults{})
		elapse(5 * time.Second)
		if !cluster.OverallState().Healthy || changes.Load() != 1 {
			t.Errorf("the overall health is %+v, and mirror's has changed %d times",
				cluster.OverallState(), changes.Load())
		}
		common.setFaults(faults{refuse: errRefused})
		elapse(time.Second)
		if mirror.Health.State().Healthy || expose.Health.State().Healthy {
			t.Errorf("mirror has %+v, and expose %+v", mirror.Health.State(), expose.Health.State())
		}
	})
}

func TestAnotherClustersObjectsNeverEnterTheCache(t *testing.T) {
	for name, c := range map[string]struct {
		idAfter, reason string
		readErr         error
		replaced        bool
	}{
		"the same cluster":         {idAfter: "first"},
		"the ID may not be read":   {idAfter: ""},
		"another cluster":          {idAfter: "second", reason: "another cluster", replaced: true},
		"the read of the ID fails": {readErr: errRefused, reason: "connection refused"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, 0, Options[*corev1.ConfigMap]{})
				var interrupted atomic.Bool
				f.cluster.Identify(func(context.Context) (string, error) {
					if interrupted.Load() {
						return c.idAfter, c.readErr
					}
					return "first", nil
				})
				f.start()
				f.expectInSyncAfter(time.Second)
				f.setFaults(faults{refuse: errRefused})
				interrupted.Store(true)
				elapse(time.Second)
				f.set("cm0", "second")
				f.setFaults(faults{})
				if c.reason == "" {
					f.expectInSyncAfter(10 * time.Second)
				} else {
					f.expectFailureAfter(time.Minute, c.reason)
					if values(f.informer.List())["cm0"] != "first" {
						t.Error("the cache has taken in a change from an unidentified cluster")
					}
				}
				if f.cluster.Replaced() != c.replaced || f.cluster.ID() != "first" {
					t.Errorf("replaced is %t, and the ID is %q", f.cluster.Replaced(), f.cluster.ID())
				}
			})
		})
	}
}

func TestTrimmingKeepsWhatAnUpdateSendsBack(t *testing.T) {
	for manager, keeps := range map[string]bool{meta.ManagedBy: true, "helm": false} {
		svc := &corev1.Service{ObjectMeta: metav1.ObjectMeta{
			Labels:      map[string]string{meta.LabelManagedBy: manager},
			Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: "{}"},
		}}
		trimService(svc)
		if metav1.HasAnnotation(svc.ObjectMeta, corev1.LastAppliedConfigAnnotation) != keeps ||
			svc.Labels[meta.LabelManagedBy] != manager {
			t.Errorf("a Service of %s is trimmed to %v", manager, svc.ObjectMeta)
		}
	}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{discoveryv1.LabelServiceName: "web"}},
		Endpoints: []discoveryv1.Endpoint{
			{Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(false)}},
		},
	}
	compacted := slice.DeepCopy()
	CompactSlice(compacted)
	if !reflect.DeepEqual(slice, compacted) {
		t.Errorf("compacting has changed %v to %v", slice, compacted)
	}
}
