package writer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	fakecorev1 "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	typeddiscoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"
	fakediscoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1/fake"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

const testNamespace = "shop"

var (
	testOrigin  = meta.Origin{Producer: meta.Producer{Controller: "mirror", Source: "east"}, Key: named("web")}
	otherOrigin = meta.Origin{Producer: meta.Producer{Controller: "mirror", Source: "south"}, Key: named("web")}

	servicesResource   = corev1.SchemeGroupVersion.WithResource("services")
	namespacesResource = corev1.SchemeGroupVersion.WithResource("namespaces")
	endpointsResource  = corev1.SchemeGroupVersion.WithResource("endpoints")
	slicesResource     = discoveryv1.SchemeGroupVersion.WithResource("endpointslices")
)

func named(name string) cache.ObjectName { return cache.NewObjectName(testNamespace, name) }

type storedObject interface {
	metav1.Object
	runtime.Object
}

// fakeServer adds to client-go's fakes what the writer relies on: UIDs, resource
// versions, preconditions, dry runs, and watches that can be late.
type fakeServer struct {
	// Clientset is nil, so a request to any other API group panics.
	kube.Clientset
	fake    k8stesting.Fake
	tracker k8stesting.ObjectTracker

	mu      sync.Mutex
	version int
	// watches has every watch so far. One that was stopped ignores events.
	watches map[schema.GroupVersionResource][]fakeWatch
	// late holds the events back, in pending.
	late    bool
	pending []func()
	// failures has the error for each call that is to fail.
	failures map[string]error
	// webhook, if set, changes each object before it is stored.
	webhook func(storedObject)
	calls   []string
}

type fakeWatch struct {
	*watch.RaceFreeFakeWatcher
	selector labels.Selector
}

func (s *fakeServer) CoreV1() typedcorev1.CoreV1Interface {
	return &fakecorev1.FakeCoreV1{Fake: &s.fake}
}

func (s *fakeServer) DiscoveryV1() typeddiscoveryv1.DiscoveryV1Interface {
	return &fakediscoveryv1.FakeDiscoveryV1{Fake: &s.fake}
}

func newFakeServer() *fakeServer {
	s := &fakeServer{
		tracker: k8stesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder()),
		watches: map[schema.GroupVersionResource][]fakeWatch{},
	}
	s.fake.AddReactor("*", "*", func(action k8stesting.Action) (bool, runtime.Object, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		call := describeCall(action)
		if s.calls = append(s.calls, call); s.failures[call] != nil {
			return true, nil, s.failures[call]
		}
		obj, err := s.serve(action)
		return true, obj, err
	})
	s.fake.AddWatchReactor("*", func(action k8stesting.Action) (bool, watch.Interface, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		w := fakeWatch{watch.NewRaceFreeFake(), action.(k8stesting.WatchAction).GetWatchRestrictions().Labels}
		s.watches[action.GetResource()] = append(s.watches[action.GetResource()], w)
		return true, w, nil
	})
	return s
}

// describeCall gives "create services web", or "update endpointslices web/a" for the
// slice with the ID a.
func describeCall(action k8stesting.Action) string {
	var name string
	switch action := action.(type) {
	case interface{ GetName() string }:
		name = action.GetName()
	case interface{ GetObject() runtime.Object }:
		name = action.GetObject().(metav1.Object).GetName()
	}
	if create, ok := action.(k8stesting.CreateActionImpl); ok && len(create.CreateOptions.DryRun) > 0 {
		name += " (dry run)"
	}
	return strings.TrimSpace(action.GetVerb() + " " + action.GetResource().Resource + " " + withSliceIDs(name))
}

func nameOfSlice(service, id string) string {
	return sliceName(service, meta.DesiredSlice{ID: id, AddressType: discoveryv1.AddressTypeIPv4})
}

func withSliceIDs(text string) string {
	for _, service := range []string{"web", "api"} {
		for _, id := range []string{"a", "b"} {
			text = strings.ReplaceAll(text, nameOfSlice(service, id), service+"/"+id)
		}
	}
	return text
}

func (s *fakeServer) serve(action k8stesting.Action) (runtime.Object, error) {
	resource := action.GetResource()
	switch action := action.(type) {
	case k8stesting.CreateActionImpl:
		obj := action.Object.(storedObject)
		if svc, ok := obj.(*corev1.Service); ok && len(svc.Spec.Ports) == 0 {
			return nil, errInvalid
		}
		if s.find(resource, obj.GetNamespace(), obj.GetName()) != nil {
			return nil, apierrors.NewAlreadyExists(resource.GroupResource(), obj.GetName())
		}
		if len(action.CreateOptions.DryRun) > 0 {
			return obj, nil
		}
		return obj, s.store(resource, obj)
	case k8stesting.UpdateActionImpl:
		obj := action.Object.(storedObject)
		if old := s.find(resource, obj.GetNamespace(), obj.GetName()); old == nil || old.GetResourceVersion() != obj.GetResourceVersion() {
			return nil, apierrors.NewConflict(resource.GroupResource(), obj.GetName(), errors.New("it has changed"))
		}
		return obj, s.store(resource, obj)
	case k8stesting.DeleteActionImpl:
		old, conditions := s.find(resource, action.Namespace, action.Name), action.DeleteOptions.Preconditions
		if old == nil {
			return nil, apierrors.NewNotFound(resource.GroupResource(), action.Name)
		}
		if conditions != nil && *conditions.UID != old.GetUID() {
			return nil, apierrors.NewConflict(resource.GroupResource(), action.Name, errors.New("it has another UID"))
		}
		s.notify(resource, watch.Deleted, old)
		return nil, s.tracker.Delete(resource, action.Namespace, action.Name)
	}
	_, obj, err := k8stesting.ObjectReaction(s.tracker)(action)
	if list, ok := obj.(metav1.ListInterface); ok && action.GetVerb() == "list" {
		list.SetResourceVersion(strconv.Itoa(s.version))
	}
	return obj, err
}

func (s *fakeServer) find(resource schema.GroupVersionResource, namespace, name string) storedObject {
	obj, _ := s.tracker.Get(resource, namespace, name) // It is nil if there is none.
	found, _ := obj.(storedObject)
	return found
}

func (s *fakeServer) store(resource schema.GroupVersionResource, obj storedObject) error {
	if s.webhook != nil {
		s.webhook(obj)
	}
	if svc, ok := obj.(*corev1.Service); ok && svc.Spec.ClusterIP == "" && svc.Spec.Type != corev1.ServiceTypeExternalName {
		svc.Spec.ClusterIP = fmt.Sprint("10.96.0.", s.version)
		svc.Spec.ClusterIPs, svc.Spec.IPFamilies = []string{svc.Spec.ClusterIP}, []corev1.IPFamily{corev1.IPv4Protocol}
	}
	if obj.GetUID() != "" {
		s.notify(resource, watch.Modified, obj)
		return s.tracker.Update(resource, obj, obj.GetNamespace())
	}
	obj.SetUID(types.UID(fmt.Sprint("uid-", s.version)))
	s.notify(resource, watch.Added, obj)
	return s.tracker.Create(resource, obj, obj.GetNamespace())
}

// notify gives an object its next version, and sends the event.
func (s *fakeServer) notify(resource schema.GroupVersionResource, kind watch.EventType, obj storedObject) {
	s.version++
	obj.SetResourceVersion(strconv.Itoa(s.version))
	watches, sent := s.watches[resource], obj.DeepCopyObject().(storedObject)
	send := func() {
		for _, w := range watches {
			if w.selector.Matches(labels.Set(sent.GetLabels())) {
				w.Action(kind, sent.DeepCopyObject())
			} else {
				w.Delete(sent.DeepCopyObject())
			}
		}
	}
	if s.late {
		s.pending = append(s.pending, send)
	} else {
		send()
	}
}

// fixture is a writer on a fakeServer. It needs a synctest bubble.
type fixture struct {
	*fakeServer
	t      *testing.T
	writer *Writer
	// woken has an entry such as "east live" for each call of the writer's callback.
	woken []string
}

// withWriter runs a test on a writer whose caches have loaded.
func withWriter(t *testing.T, opts Options, watchNamespace string, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{fakeServer: newFakeServer(), t: t}
		f.put(namespacesResource, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: testNamespace}})
		cluster := informers.NewCluster(kube.LocalName, &kube.Client{Clientset: f.fakeServer}, informers.ClusterOptions{Namespace: watchNamespace})
		opts.Instance = "default"
		f.writer = New(cluster, opts, 1, func(origin meta.Origin, bulk bool) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.woken = append(f.woken, origin.Source+map[bool]string{true: " bulk", false: " live"}[bulk])
		})
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() { cluster.Run(ctx) })
		if time.Sleep(time.Second); !cluster.Health.State().Healthy {
			t.Fatalf("the caches have not loaded: %+v", cluster.Health.State())
		}
		f.reset()
		test(f)
	})
}

// put stores an object, as someone other than the writer.
func (f *fixture) put(resource schema.GroupVersionResource, obj storedObject) {
	f.t.Helper()
	f.mu.Lock()
	err := f.store(resource, obj)
	f.mu.Unlock()
	if synctest.Wait(); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) service(name string) *corev1.Service {
	svc, _ := f.find(servicesResource, testNamespace, name).(*corev1.Service)
	return svc
}

func (f *fixture) slice(service, id string) *discoveryv1.EndpointSlice {
	slice, _ := f.find(slicesResource, testNamespace, nameOfSlice(service, id)).(*discoveryv1.EndpointSlice)
	return slice
}

func (f *fixture) editService(name string, edit func(*corev1.Service)) {
	svc := f.service(name)
	edit(svc)
	f.put(servicesResource, svc)
}

func (f *fixture) editSlice(service, id string, edit func(*discoveryv1.EndpointSlice)) {
	slice := f.slice(service, id)
	edit(slice)
	f.put(slicesResource, slice)
}

func (f *fixture) deleteService(name string) {
	f.t.Helper()
	err := f.CoreV1().Services(testNamespace).Delete(f.t.Context(), name, metav1.DeleteOptions{})
	if synctest.Wait(); err != nil {
		f.t.Fatal(err)
	}
}

// deliver sends the oldest n events that were held back.
func (f *fixture) deliver(n int) {
	for _, send := range f.pending[:n] {
		send()
	}
	f.pending = f.pending[n:]
	synctest.Wait()
}

// reset forgets the calls and callbacks so far.
func (f *fixture) reset() {
	synctest.Wait()
	f.calls, f.woken = nil, nil
}

func (f *fixture) mustApply(origin meta.Origin, wanted ...meta.DesiredService) {
	f.t.Helper()
	result, err := f.writer.Apply(f.t.Context(), origin, wanted, Confirmed)
	if synctest.Wait(); err != nil || len(result.Problems) > 0 {
		f.t.Fatalf("Apply gave %v and %v", result.Problems, err)
	}
}

// expectCalls checks the calls since it or reset was last called.
func (f *fixture) expectCalls(want ...string) {
	f.t.Helper()
	if synctest.Wait(); !slices.Equal(f.calls, want) {
		f.t.Errorf("the API calls are\n\t%q, want\n\t%q", f.calls, want)
	}
	f.calls = nil
}

func (f *fixture) expectWoken(want ...string) {
	f.t.Helper()
	if synctest.Wait(); !slices.Equal(f.woken, want) {
		f.t.Errorf("the writer has woken %q, want %q", f.woken, want)
	}
	f.woken = nil
}
