package controller_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	k8stesting "k8s.io/client-go/testing"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
	"github.com/svcbridge/svcbridge/test/fakeapi"
	"github.com/svcbridge/svcbridge/test/fakeapi/daemon"
	"github.com/svcbridge/svcbridge/test/lab"
)

const namespace = "shop"

// entry is what the source has under one key.
type entry struct {
	// service is the name of its Service, which is the key's by default.
	service   string
	endpoints int
}

// fixture is a ServiceReconciler on a source that the test sets. It needs a synctest bubble.
type fixture struct {
	t          *testing.T
	server     *fakeapi.Server
	daemon     *daemon.Daemon
	reconciler *controller.ServiceReconciler
	writer     *writer.Writer
	stream     *informers.StreamStatus

	mu      sync.Mutex
	entries map[string]entry
	// confirmErr and notFound are the answer to a confirming read.
	confirmErr error
	notFound   bool
	// denied has the calls that a policy denies, such as "create services".
	denied []string
}

// withSource runs a test on a healthy source that has count keys, from k0 on, with one endpoint each.
func withSource(t *testing.T, count int, flags []string, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, server: fakeapi.New(), entries: map[string]entry{}, notFound: true}
		for i := range count {
			f.entries[fmt.Sprint("k", i)] = entry{endpoints: 1}
		}
		lab.Check(t,
			f.server.Put(fakeapi.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
		f.server.Intercept = f.intercept
		f.daemon = lab.Must(daemon.Start(f.server, nil, []controller.Definition{{Name: "test", Setup: f.setup}},
			flags...))(t)
		defer f.daemon.Stop()
		daemon.Run(time.Second)
		test(f)
	})
}

func (f *fixture) setup(m *controller.Manager, _ *config.Settings) error {
	health := informers.NewHealth("source")
	f.writer = m.Writer
	f.stream = health.NewStream("entries")
	f.reconciler = m.NewServiceReconciler(m.Local, controller.Source{
		Producer: meta.Producer{Controller: "test", Source: "source"},
		Health:   health, Keys: f.keys, Plan: f.plan, Confirm: f.confirm, DelaysRemoval: true, GoesStale: true,
	})
	f.stream.Loaded()
	// Evidence of health expires, so the source gives it now and then.
	m.Local.Go(func(ctx context.Context) { wait.Until(f.stream.Current, 30*time.Second, ctx.Done()) })
	return nil
}

func (f *fixture) keys() (keys []plan.Key) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name := range f.entries {
		keys = append(keys, plan.Key{Namespace: namespace, Name: name})
	}
	return keys
}

func (f *fixture) plan(key plan.Key, pipeline *endpoints.Pipeline, _ time.Time) plan.Plan {
	f.mu.Lock()
	e, exists := f.entries[key.Name]
	f.mu.Unlock()
	if !exists {
		return plan.Plan{Verdict: plan.Gone}
	}
	registered := endpoints.Registration{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: cmp.Or(e.service, key.Name)},
	}
	for i := range e.endpoints {
		registered.Instances = append(registered.Instances, plan.Instance{
			Address: fmt.Sprint("10.0.0.", 1+i), Port: 80, Ready: true,
		})
	}
	return pipeline.Start(f.writer.Slices(f.reconciler.Origin(key))).
		PlanInstances(registered, endpoints.Source{Name: "source"})
}

func (f *fixture) confirm(context.Context, plan.Key) (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.notFound, f.confirmErr
}

func (f *fixture) intercept(action k8stesting.Action) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if slices.Contains(f.denied, action.GetVerb()+" "+action.GetResource().Resource) {
		return apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("a policy denies it"))
	}
	return nil
}

// edit changes what the source and the server answer.
func (f *fixture) edit(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

// set changes a key in a watch event.
func (f *fixture) set(name string, e entry) {
	f.edit(func() { f.entries[name] = e })
	f.changed(name)
}

// remove deletes a key in a watch event.
func (f *fixture) remove(name string) {
	f.edit(func() { delete(f.entries, name) })
	f.changed(name)
}

func (f *fixture) changed(name string) {
	f.reconciler.Changed(plan.Key{Namespace: namespace, Name: name}, false)
	synctest.Wait()
}

// listWithout has a new list lack the first count keys.
func (f *fixture) listWithout(count int) {
	f.stream.Listing()
	f.edit(func() {
		for i := range count {
			delete(f.entries, fmt.Sprint("k", i))
		}
	})
	f.daemon.Requeue()
	synctest.Wait()
}

func (f *fixture) service(name string) *corev1.Service {
	svc, _ := f.server.Find(fakeapi.Services, namespace, name).(*corev1.Service)
	return svc
}

// expect checks a key's rows in the status, each as its Service, ready endpoints, state and reasons.
// A key without a row is "".
func (f *fixture) expect(name, want string) {
	f.t.Helper()
	synctest.Wait()
	var rows []string
	for _, row := range f.daemon.Status().Services {
		if row.Origin != "source/"+namespace+"/"+name {
			continue
		}
		words := []string{fmt.Sprintf("%s=%d", row.Name, row.ReadyEndpoints), string(row.State)}
		for _, problem := range row.Problems {
			words = append(words, problem.Reason)
		}
		rows = append(rows, strings.Join(words, " "))
	}
	if got := strings.Join(rows, ", "); got != want {
		f.t.Errorf("%s: got %q, want %q", name, got, want)
	}
}

func TestAStaleSourceLosesItsReadinessAndKeepsItsServices(t *testing.T) {
	withSource(t, 1, []string{"--stale-after=5s"}, func(f *fixture) {
		f.stream.Fail(errors.New("it is away"))
		f.expect("k0", "k0=1 waiting")
		daemon.Run(6 * time.Second)
		f.expect("k0", "k0=0 stale")
		f.stream.Current()
		f.expect("k0", "k0=1 synced")
	})
}

func TestTheStatusFollowsAKeyThatKeepsFailing(t *testing.T) {
	withSource(t, 1, nil, func(f *fixture) {
		f.edit(func() { f.denied = []string{"create services"} })
		f.set("k0", entry{service: "renamed", endpoints: 2})
		f.expect("k0", "k0=2 degraded Forbidden")
		f.edit(func() { f.denied = nil })
		daemon.Run(time.Second)
		f.expect("k0", "renamed=2 synced")
	})
}
