package writer

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/fakeapi"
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
		for _, id := range []string{"a", "b", "c"} {
			text = strings.ReplaceAll(text, nameOfSlice(service, id), service+"/"+id)
		}
	}
	return text
}

// fixture is a writer on a fake server. It needs a synctest bubble.
type fixture struct {
	*fakeapi.Server
	t      *testing.T
	writer *Writer
	// failures has the error for each call that is to fail.
	failures map[string]error

	mu    sync.Mutex
	calls []string
	// woken has an entry such as "east live" for each call of the writer's callback.
	woken []string
}

// withWriter runs a test on a writer whose caches have loaded.
func withWriter(t *testing.T, opts Options, watchNamespace string, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Server: fakeapi.New(), t: t}
		f.Intercept = f.intercept
		f.put(namespacesResource, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: testNamespace}})
		cluster := informers.NewCluster(kube.LocalName, &kube.Client{Clientset: f.Server}, informers.ClusterOptions{
			Namespace: watchNamespace,
		})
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
		time.Sleep(time.Second)
		if !cluster.Health.State().Healthy {
			t.Fatalf("the caches have not loaded: %+v", cluster.Health.State())
		}
		f.reset()
		test(f)
	})
}

func (f *fixture) intercept(action k8stesting.Action) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	call := describeCall(action)
	f.calls = append(f.calls, call)
	return f.failures[call]
}

// put stores an object, as someone other than the writer.
func (f *fixture) put(resource schema.GroupVersionResource, obj fakeapi.Object) {
	f.t.Helper()
	err := f.Put(resource, obj)
	synctest.Wait()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) service(name string) *corev1.Service {
	svc, _ := f.Find(servicesResource, testNamespace, name).(*corev1.Service)
	return svc
}

func (f *fixture) slice(service, id string) *discoveryv1.EndpointSlice {
	slice, _ := f.Find(slicesResource, testNamespace, nameOfSlice(service, id)).(*discoveryv1.EndpointSlice)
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
	synctest.Wait()
	if err != nil {
		f.t.Fatal(err)
	}
}

// deliver sends the oldest n events that were held back.
func (f *fixture) deliver(n int) {
	f.Deliver(n)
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
	synctest.Wait()
	if err != nil || len(result.Problems) > 0 {
		f.t.Fatalf("Apply gave %v and %v", result.Problems, err)
	}
}

// expectCalls checks the calls since it or reset was last called.
func (f *fixture) expectCalls(want ...string) {
	f.t.Helper()
	synctest.Wait()
	if !slices.Equal(f.calls, want) {
		f.t.Errorf("the API calls are\n\t%q, want\n\t%q", f.calls, want)
	}
	f.calls = nil
}

func (f *fixture) expectWoken(want ...string) {
	f.t.Helper()
	synctest.Wait()
	if !slices.Equal(f.woken, want) {
		f.t.Errorf("the writer has woken %q, want %q", f.woken, want)
	}
	f.woken = nil
}
