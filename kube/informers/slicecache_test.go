package informers

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	typeddiscoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
)

type sliceServer = scriptedServer[*discoveryv1.EndpointSlice, *discoveryv1.EndpointSliceList]

// sliceFixture is a SliceCache on a scripted server, with one follower. It needs a
// synctest bubble.
type sliceFixture struct {
	*sliceServer
	t        *testing.T
	cluster  *Cluster
	follower *SliceFollower
	// afterFetch, if set, runs when the server has answered a fetch, and may fail it.
	afterFetch func() error

	changedMu sync.Mutex
	changed   []string
}

// These three lead from a Clientset to a sliceFixture's server. Any other request panics.
type (
	sliceClientset struct {
		kube.Clientset
		f *sliceFixture
	}
	sliceGroup struct {
		typeddiscoveryv1.DiscoveryV1Interface
		f *sliceFixture
	}
	sliceClient struct {
		typeddiscoveryv1.EndpointSliceInterface
		f *sliceFixture
	}
)

func (c sliceClientset) DiscoveryV1() typeddiscoveryv1.DiscoveryV1Interface {
	return sliceGroup{f: c.f}
}

func (g sliceGroup) EndpointSlices(string) typeddiscoveryv1.EndpointSliceInterface {
	return sliceClient{f: g.f}
}

func (c sliceClient) Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	return c.f.Watch(ctx, opts)
}

func (c sliceClient) List(ctx context.Context, opts metav1.ListOptions) (*discoveryv1.EndpointSliceList, error) {
	list, err := c.f.List(ctx, opts)
	if err == nil && c.f.afterFetch != nil && strings.Contains(opts.LabelSelector, discoveryv1.LabelServiceName) {
		err = c.f.afterFetch()
	}
	return list, err
}

func inShop(name string) cache.ObjectName { return cache.NewObjectName("shop", name) }

// followingWeb runs a test on a loaded cache that follows the Service web, and not db.
func followingWeb(t *testing.T, auditPeriod time.Duration, test func(*testing.T, *sliceFixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &sliceFixture{
			t: t, cluster: newTestCluster(t, auditPeriod), sliceServer: &sliceServer{wake: make(chan struct{})},
		}
		f.newList = func(items []*discoveryv1.EndpointSlice, position metav1.ListMeta) *discoveryv1.EndpointSliceList {
			list := &discoveryv1.EndpointSliceList{ListMeta: position}
			for _, item := range items {
				list.Items = append(list.Items, *item)
			}
			return list
		}
		f.cluster.Client, f.cluster.Originals = &kube.Client{Clientset: sliceClientset{f: f}}, labels.Everything()
		f.set("web-1", "web", "10.0.0.1")
		f.set("db-1", "db", "10.0.1.1")
		f.follower = f.cluster.Slices().NewFollower(func(service cache.ObjectName) {
			f.changedMu.Lock()
			defer f.changedMu.Unlock()
			f.changed = append(f.changed, service.Name)
		})
		f.follower.Follow(inShop("web"), true)
		run(t, f.cluster, func() { f.setFaults(faults{}) })
		elapse(time.Second)
		f.expect("web", "10.0.0.1")
		f.expectChanged()
		test(t, f)
	})
}

func (f *sliceFixture) set(name, service, address string) {
	f.put(&discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: service},
		},
		Endpoints: []discoveryv1.Endpoint{
			{Addresses: []string{address}, NodeName: new("node"), TargetRef: &corev1.ObjectReference{Name: "pod"}},
		},
	})
}

// expect checks a Service's cached addresses, which are "unknown" until they have loaded.
func (f *sliceFixture) expect(service, want string) {
	f.t.Helper()
	synctest.Wait()
	list, loaded := f.follower.Of(inShop(service))
	var addresses []string
	if !loaded {
		addresses = []string{"unknown"}
	}
	for _, slice := range list {
		e := slice.Endpoints[0]
		addresses = append(addresses, e.Addresses...)
		if e.NodeName != nil || e.TargetRef != nil {
			f.t.Errorf("the endpoint was not trimmed: %v", e)
		}
	}
	slices.Sort(addresses)
	if strings.Join(addresses, " ") != want {
		f.t.Errorf("%s has %q, want %q", service, addresses, want)
	}
}

func (f *sliceFixture) expectChanged(want ...string) {
	f.t.Helper()
	synctest.Wait()
	if !slices.Equal(f.changed, want) {
		f.t.Errorf("the follower was told of %q, want %q", f.changed, want)
	}
	f.changed = nil
}

func TestOnlyTheSlicesOfFollowedServicesAreCached(t *testing.T) {
	followingWeb(t, 0, func(t *testing.T, f *sliceFixture) {
		f.set("db-2", "db", "10.0.1.2")
		f.set("web-2", "web", "10.0.0.2")
		f.remove("web-1")
		f.expectChanged("web", "web")
		f.expect("web", "10.0.0.2")
		f.expect("db", "unknown")
		store := (*sliceStore)(f.cluster.Slices())
		if names := store.Names(); len(names) != 1 || f.follower.Count() != 1 || f.listCount() != 1 {
			t.Errorf("%v is cached for %d Services, after %d lists", names, f.follower.Count(), f.listCount())
		}
		f.follower.Follow(inShop("web"), false)
		if len(store.Names()) != 0 || f.follower.Count() != 0 {
			t.Errorf("%v is still cached", store.Names())
		}
	})
}

func TestAServiceThatIsFollowedLaterIsFetchedWithoutLosingEvents(t *testing.T) {
	followingWeb(t, 0, func(_ *testing.T, f *sliceFixture) {
		arrive := make(chan error)
		f.afterFetch = func() error { return <-arrive }
		f.follower.Follow(inShop("db"), true)
		synctest.Wait()
		f.set("db-2", "db", "10.0.1.2")
		f.expect("db", "unknown")
		close(arrive)
		f.expect("db", "10.0.1.1 10.0.1.2")
		f.expectChanged("db")
	})
}

func TestAnEventThatIsOlderThanTheFetchIsIgnored(t *testing.T) {
	followingWeb(t, 0, func(_ *testing.T, f *sliceFixture) {
		f.setFaults(faults{lateEvents: true})
		f.set("db-1", "db", "10.0.1.2")
		f.set("db-1", "db", "10.0.1.3")
		f.follower.Follow(inShop("db"), true)
		f.expectChanged("db")
		f.setFaults(faults{})
		f.expectChanged()
		f.expect("db", "10.0.1.3")
	})
}

func TestAFailedFetchIsUnhealthyUntilItWorks(t *testing.T) {
	followingWeb(t, 0, func(t *testing.T, f *sliceFixture) {
		ends := time.Now().Add(time.Minute)
		f.afterFetch = func() error {
			if time.Now().Before(ends) {
				return errRefused
			}
			return nil
		}
		f.follower.Follow(inShop("db"), true)
		elapse(59 * time.Second)
		if !strings.Contains(f.cluster.Health.State().Reason, "list endpointslices in shop") {
			t.Errorf("the health is %+v", f.cluster.Health.State())
		}
		f.expect("db", "unknown")
		elapse(5 * time.Second)
		if !f.cluster.Health.State().Healthy {
			t.Errorf("the health is %+v", f.cluster.Health.State())
		}
		f.expect("db", "10.0.1.1")
	})
}

func TestARelabelledSliceLeavesItsService(t *testing.T) {
	followingWeb(t, 0, func(_ *testing.T, f *sliceFixture) {
		f.set("web-1", "db", "10.0.0.1")
		f.expectChanged("web")
		f.expect("web", "")
	})
}

func TestFollowersDoNotAffectEachOther(t *testing.T) {
	followingWeb(t, 0, func(t *testing.T, f *sliceFixture) {
		told := 0
		second := f.cluster.Slices().NewFollower(func(cache.ObjectName) { told++ })
		second.Follow(inShop("web"), true)
		second.Follow(inShop("db"), true)
		f.expectChanged()
		f.expect("db", "unknown")
		second.Follow(inShop("web"), false)
		f.set("web-1", "web", "10.0.0.2")
		f.expect("web", "10.0.0.2")
		if told != 1 {
			t.Errorf("the second follower was told %d times, want once, of db", told)
		}
	})
}

func TestTheAuditRepairsOnlyFollowedSlices(t *testing.T) {
	followingWeb(t, time.Minute, func(t *testing.T, f *sliceFixture) {
		f.setFaults(faults{loseEvents: true})
		f.set("db-1", "db", "10.0.1.2")
		elapse(5 * time.Minute)
		if repairs(t, "endpointslices") != 0 || f.listCount() < 4 {
			t.Fatalf("%v repairs in %d lists", repairs(t, "endpointslices"), f.listCount())
		}
		f.set("web-2", "web", "10.0.0.2")
		f.remove("web-1")
		elapse(90 * time.Second)
		if repairs(t, "endpointslices") != 2 || !f.cluster.Health.State().Healthy {
			t.Errorf("%v repairs, and the health is %+v", repairs(t, "endpointslices"), f.cluster.Health.State())
		}
		f.expect("web", "10.0.0.2")
		f.expectChanged("web")
	})
}

func TestSlicesFollowARestoredServerWhoseVersionsAreBelowAFetchs(t *testing.T) {
	followingWeb(t, 0, func(_ *testing.T, f *sliceFixture) {
		backup := f.version()
		for range 5 {
			f.set("db-1", "db", "10.0.1.2")
		}
		f.follower.Follow(inShop("db"), true)
		f.expect("db", "10.0.1.2")
		f.restore(backup)
		elapse(15 * time.Second)
		f.expect("db", "10.0.1.1")
		f.set("db-1", "db", "10.0.1.3")
		f.expect("db", "10.0.1.3")
	})
}
