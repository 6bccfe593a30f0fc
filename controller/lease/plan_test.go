package lease

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/informers"
)

const ttl, keep = 10 * time.Second, time.Hour

var web = cache.NewObjectName("discovery", "web")

// world drives a tracker and the planner by a clock of its own.
type world struct {
	*tracker
	now     time.Time
	stored  map[int]*coordinationv1.Lease
	version int
	changes int
}

func newWorld() *world {
	w := &world{now: time.Unix(1e9, 0), stored: map[int]*coordinationv1.Lease{}}
	w.tracker = newTracker(keep, func(plan.Key) { w.changes++ })
	w.contact(true)
	return w
}

func (w *world) pass(d time.Duration) { w.now = w.now.Add(d) }

func (w *world) contact(healthy bool) {
	w.setWatching(func() informers.HealthState { return informers.HealthState{Healthy: healthy} }, w.now)
}

func leaseKey(n int) plan.Key { return cache.NewObjectName(web.Namespace, strconv.Itoa(n)) }

// write stores a renewal of the instance at 10.0.0.n, which no watch has seen yet.
func (w *world) write(n int) *coordinationv1.Lease {
	w.version++
	id := strconv.Itoa(n)
	w.stored[n] = &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: web.Namespace, Name: id, UID: types.UID(id), ResourceVersion: strconv.Itoa(w.version),
			Labels: map[string]string{
				labelName: web.Name, "serviceId": id, "serviceAddress": "10.0.0." + id, "servicePort": "80",
			},
			Annotations: map[string]string{"svcbridge.io/registry-format": "1"},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &id, RenewTime: &metav1.MicroTime{Time: w.now}},
	}
	return w.stored[n]
}

func (w *world) deliver(n int) {
	w.observe(informers.Change[*coordinationv1.Lease]{Name: leaseKey(n), New: w.stored[n]}, w.now)
}

func (w *world) renew(n int) { w.write(n); w.deliver(n) }

func (w *world) read(n int, takes time.Duration) {
	began := w.now
	w.pass(takes)
	w.verified(leaseKey(n), w.stored[n], began, w.now)
}

// outcome plans for a Service that has 10.0.0.1 in its slice.
func (w *world) outcome() string {
	svc := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: web.Name},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	}
	slice := &discoveryv1.EndpointSlice{
		Ports:     []discoveryv1.EndpointPort{{Port: ptr.To[int32](80)}},
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{"10.0.0.1"}}},
	}
	planned := (&options{namespace: web.Namespace, keep: keep}).plan(&endpoints.Pipeline{}, web, w.service(web),
		[]*corev1.Service{svc}, []*discoveryv1.EndpointSlice{slice}, w.now)
	if planned.Verdict != plan.Want {
		return map[plan.Verdict]string{plan.Skip: "hold", plan.Gone: "gone"}[planned.Verdict]
	}
	words := []string{"want"}
	for _, s := range planned.Services[0].Slices {
		for _, e := range s.Endpoints {
			words = append(words, strings.TrimPrefix(e.Addresses[0], "10.0.0."))
		}
	}
	for _, problem := range planned.Problems {
		words = append(words, problem.Reason)
	}
	return strings.Join(words, " ")
}

func TestPlan(t *testing.T) {
	expire := func(w *world) { w.renew(1); w.pass(ttl); w.read(1, 0) }
	relist := func(w *world) {
		w.renew(1)
		delete(w.stored, 1)
		w.observe(informers.Change[*coordinationv1.Lease]{Name: leaseKey(1), Listed: true}, w.now)
	}
	startLate := func(w *world) {
		w.write(1)
		w.write(2)
		w.pass(time.Minute)
		w.deliver(1)
		w.deliver(2)
		w.contact(true)
	}
	for name, test := range map[string]struct {
		story func(*world)
		want  string
	}{
		"live":                       {func(w *world) { w.renew(1); w.renew(2) }, "want 1 2"},
		"time alone expires nothing": {func(w *world) { w.renew(1); w.pass(keep) }, "want 1"},
		"expired":                    {expire, "want"},
		"back after expiry":          {func(w *world) { expire(w); w.renew(1) }, "want 1"},
		"kept":                       {func(w *world) { expire(w); w.pass(keep - 1) }, "want"},
		"kept no longer":             {func(w *world) { expire(w); w.pass(keep) }, "gone"},
		"an outage revives nobody":   {func(w *world) { expire(w); w.contact(true); w.deliver(1) }, "want"},
		"an outage extends the keep": {func(w *world) { expire(w); w.pass(keep); w.contact(true) }, "want"},
		"deleted":                    {func(w *world) { w.renew(1); delete(w.stored, 1); w.deliver(1) }, "want"},
		"released": {func(w *world) {
			w.renew(1)
			w.write(1).Spec.HolderIdentity = nil
			w.deliver(1)
		}, "want"},
		"missing from a listing":     {relist, "want 1"},
		"missing and not made again": {func(w *world) { relist(w); w.pass(ttl); w.read(1, 0) }, "want"},
		"missing, with a long TTL": {func(w *world) {
			w.write(1).Spec.LeaseDurationSeconds = ptr.To[int32](3600)
			w.deliver(1)
			delete(w.stored, 1)
			w.observe(informers.Change[*coordinationv1.Lease]{Name: leaseKey(1), Listed: true}, w.now)
			w.pass(ttl)
			w.read(1, 0)
		}, "want"},
		"the watch is behind": {func(w *world) {
			w.renew(1)
			w.pass(ttl)
			w.write(1)
			w.read(1, 0)
		}, "want 1"},
		"out of contact": {func(w *world) { w.contact(false); expire(w) }, "want 1"},
		"one more TTL after an outage": {func(w *world) {
			w.renew(1)
			w.pass(keep)
			w.contact(true)
			w.pass(ttl - 1)
			w.read(1, 0)
		}, "want 1"},
		"and no more": {func(w *world) {
			w.renew(1)
			w.pass(keep)
			w.contact(true)
			w.pass(ttl)
			w.read(1, 0)
		}, "want"},
		"a failed read is an outage": {func(w *world) {
			w.renew(1)
			w.pass(ttl)
			w.unverified(leaseKey(1), errors.New("refused"), w.now)
			w.read(1, 0)
		}, "want 1"},
		"but not for ever": {func(w *world) {
			w.renew(1)
			w.unverified(leaseKey(1), errors.New("refused"), w.now)
			w.pass(time.Minute)
			expire(w)
		}, "want"},
		"a slow read excuses": {func(w *world) { w.renew(1); w.pass(ttl); w.read(1, 2*slowAnswer) }, "want 1"},
		"but only once": {func(w *world) {
			w.renew(1)
			w.pass(ttl)
			w.read(1, 2*slowAnswer)
			w.pass(ttl)
			w.read(1, 2*slowAnswer)
		}, "want"},
		"a start keeps what is served": {func(w *world) { startLate(w); w.read(1, 0) }, "want 1"},
		"for one TTL":                  {func(w *world) { startLate(w); w.pass(ttl); w.read(1, 0) }, "want"},
		"a start with no Lease waits":  {func(*world) {}, "hold"},
		"and then empties":             {func(w *world) { w.pass(ttl) }, "want"},
		"malformed": {func(w *world) {
			w.renew(1)
			w.write(2).Labels["servicePort"] = "http"
			w.deliver(2)
		}, "want 1 Invalid"},
		"unknown format": {func(w *world) {
			w.renew(1)
			w.write(2).Annotations["svcbridge.io/registry-format"] = "2"
			w.deliver(2)
		}, "want 1"},
	} {
		w := newWorld()
		test.story(w)
		if w.outcome() != test.want {
			t.Errorf("%s: got %q, want %q", name, w.outcome(), test.want)
		}
	}
}

func TestARenewalPlansNothing(t *testing.T) {
	w := newWorld()
	w.renew(1)
	w.pass(ttl / 3)
	w.renew(1)
	if w.changes != 1 {
		t.Errorf("got %d changes, want only the registration", w.changes)
	}
}

func TestAnInstanceLeavesExactlyWhenAReadFindsItOverdue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, due := newWorld(), map[int]time.Time{}
		pick := rapid.IntRange(1, 4)
		t.Repeat(map[string]func(*rapid.T){
			"wait":  func(t *rapid.T) { w.pass(time.Duration(rapid.IntRange(1, 12).Draw(t, "seconds")) * time.Second) },
			"renew": func(t *rapid.T) { n := pick.Draw(t, "n"); w.pass(1); w.renew(n); due[n] = w.now.Add(ttl) },
			"delete": func(t *rapid.T) {
				n := pick.Draw(t, "n")
				delete(w.stored, n)
				delete(due, n)
				w.deliver(n)
			},
			"read": func(t *rapid.T) {
				n := pick.Draw(t, "n")
				w.read(n, 0)
				if !due[n].After(w.now) {
					delete(due, n)
				}
			},
			"outage": func(*rapid.T) {
				w.contact(true)
				for n := range due {
					due[n] = w.now.Add(ttl)
				}
			},
			"": func(t *rapid.T) {
				served := strings.Fields(w.outcome())
				for n := 1; n <= 4; n++ {
					if _, want := due[n]; slices.Contains(served, fmt.Sprint(n)) != want {
						t.Fatalf("got %v, want %v", served, due)
					}
				}
			},
		})
	})
}
