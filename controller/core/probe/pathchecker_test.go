package probe

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/kube/meta"
)

const failbackAfter = 5 * time.Second

// network decides what comes of a dial. Nothing is sent.
type network func(netip.AddrPort) dialOutcome

func always(outcome dialOutcome) network { return func(netip.AddrPort) dialOutcome { return outcome } }

func answersIf(answers func(netip.AddrPort) bool) network {
	return func(to netip.AddrPort) dialOutcome {
		if answers(to) {
			return answer
		}
		return noAnswer
	}
}

// remote is the slices and the network of "east", with a checker on a fake clock.
type remote struct {
	*PathChecker
	mu      sync.Mutex
	slices  map[cache.ObjectName]*discoveryv1.EndpointSlice
	network network
	// ports are those of the slices that are published next.
	ports []discoveryv1.EndpointPort
	// instant makes a failed dial end at once, as with a router's error.
	instant bool
	dials   []netip.AddrPort
	changes []PathState
}

func newRemote(canFailOver bool) *remote {
	r := &remote{slices: map[cache.ObjectName]*discoveryv1.EndpointSlice{}, network: always(answer)}
	r.ports = []discoveryv1.EndpointPort{{Port: new(int32(3306))}}
	r.PathChecker = NewPathChecker(func(_ string, path Path) {
		r.locked(func() { r.changes = append(r.changes, path.State) })
	})
	output := Output{
		Controller: "test",
		Slice: func(name cache.ObjectName) (slice *discoveryv1.EndpointSlice) {
			r.locked(func() { slice = r.slices[name] })
			return slice
		},
		Slices: func(string) (all iter.Seq[*discoveryv1.EndpointSlice]) {
			r.locked(func() { all = maps.Values(maps.Clone(r.slices)) })
			return all
		},
	}
	if canFailOver {
		output.KeepsOut = func(*discoveryv1.EndpointSlice) bool { return false }
	}
	r.Outputs, r.FailbackAfter = []Output{output}, failbackAfter
	r.dial = func(ctx context.Context, to netip.AddrPort) (outcome dialOutcome) {
		var waits bool
		r.locked(func() {
			r.dials, outcome = append(r.dials, to), r.network(to)
			waits = outcome == noAnswer && !r.instant
		})
		if waits {
			select {
			case <-time.After(roundTime):
			case <-ctx.Done():
			}
		}
		return outcome
	}
	return r
}

func (r *remote) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *remote) setNetwork(n network) { r.locked(func() { r.network = n }) }

// publish gives a slice count Pods on each node, whose range is 10.1.NODE.0/24.
func (r *remote) publish(name string, stored PathState, count int, nodes ...int) {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{meta.LabelController: "test"},
			Annotations: map[string]string{meta.AnnotationPath: string(stored)},
		},
		Ports: r.ports,
	}
	for i, node := range slices.Repeat(nodes, count) {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{fmt.Sprintf("10.1.%d.%d", node, i%250+1)},
		})
	}
	r.locked(func() { r.slices[cache.MetaObjectToName(slice)] = slice })
}

// start returns a function that waits for the checker's end.
func (r *remote) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.Start("east")
	return func() {
		cancel()
		running.Wait()
	}
}

// timeUntil returns how long it takes until the path has a state, or gives up after a minute.
func (r *remote) timeUntil(state PathState) time.Duration {
	began := time.Now()
	for r.State("east") != state && time.Since(began) < time.Minute {
		time.Sleep(10 * time.Millisecond)
	}
	return time.Since(began)
}

func (r *remote) takeDials() (dials []netip.AddrPort) {
	r.locked(func() { dials, r.dials = r.dials, nil })
	return dials
}

func (r *remote) hasChanged(want ...PathState) (err error) {
	r.locked(func() {
		if !slices.Equal(r.changes, want) {
			err = fmt.Errorf("the path went through %v, want %v", r.changes, want)
		}
	})
	return err
}

func onlyServicePort(to netip.AddrPort) bool { return to.Port() != closedPort }

func TestALossIsFoundInTimeAndTheReturnWaits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRemote(true)
			working := rapid.SampledFrom([]network{always(answer), answersIf(onlyServicePort)}).Draw(t, "network")
			r.network, r.instant = working, rapid.Bool().Draw(t, "router errors")
			r.publish("web", "", rapid.IntRange(1, 50).Draw(t, "pods"), 1, 2)
			defer r.start(t.Context())()
			time.Sleep(10*time.Second + time.Duration(rapid.IntRange(0, 4000).Draw(t, "phase"))*time.Millisecond)

			r.setNetwork(always(noAnswer))
			// This leaves two of the promised ten seconds to the write and to kube-proxy.
			if took := r.timeUntil(PathLost); took < 3*time.Second || took > 8*time.Second {
				t.Fatalf("the loss was found after %v", took)
			}
			r.setNetwork(working)
			time.Sleep(failbackAfter - time.Second)
			r.setNetwork(always(noAnswer))
			time.Sleep(5 * time.Second)
			r.setNetwork(working)
			if took := r.timeUntil(PathAnswers); took < failbackAfter || took > failbackAfter+6*time.Second {
				t.Fatalf("the path was back after %v of answers", took)
			}
			synctest.Wait()
			if err := r.hasChanged(PathAnswers, PathLost, PathAnswers); err != nil {
				t.Fatal(err)
			}
		})
	})
}

func TestSmallFaultsLoseNoPath(t *testing.T) {
	node := func(to netip.AddrPort) int { return int(to.Addr().As4()[2]) }
	faults := map[string]func(r *remote){
		"a dead pod": func(r *remote) {
			dead := r.takeDials()[0].Addr()
			r.setNetwork(answersIf(func(to netip.AddrPort) bool { return to.Addr() != dead }))
		},
		"a dead node with all pods but one": func(r *remote) {
			r.publish("web", "", 1, append(slices.Repeat([]int{1}, 200), 2)...)
			r.setNetwork(answersIf(func(to netip.AddrPort) bool { return node(to) != 1 }))
		},
		"a rollout that the slices show late": func(r *remote) {
			for next := 3; next < 10; next++ {
				r.setNetwork(answersIf(func(to netip.AddrPort) bool { return node(to) == next }))
				time.Sleep(2 * time.Second)
				r.publish("web", "", 3, next)
				time.Sleep(3 * time.Second)
			}
		},
		"no pod at all": func(r *remote) {
			r.publish("web", "", 0)
			r.setNetwork(always(noAnswer))
		},
		"a second of packet loss, again and again": func(r *remote) {
			for range 20 {
				r.setNetwork(always(noAnswer))
				time.Sleep(time.Second)
				r.setNetwork(always(answer))
				time.Sleep(1300 * time.Millisecond)
			}
		},
		"a daemon without files": func(r *remote) { r.setNetwork(always(notSent)) },
		"a firewall that lets one Service of many through": func(r *remote) {
			for i := range 200 {
				r.publish(fmt.Sprint("closed-", i), "", 1, i+10)
			}
			r.setNetwork(answersIf(func(to netip.AddrPort) bool { return node(to) <= 2 && onlyServicePort(to) }))
		},
	}
	for name, fault := range faults {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			rapid.SyncTest(t, func(t *rapid.T) {
				r := newRemote(true)
				r.instant = rapid.Bool().Draw(t, "router errors")
				r.publish("web", "", 2, 1, 2)
				defer r.start(t.Context())()
				time.Sleep(time.Duration(rapid.IntRange(1000, 5000).Draw(t, "phase")) * time.Millisecond)
				fault(r)
				time.Sleep(30 * time.Second)
				if err := r.hasChanged(PathAnswers); err != nil {
					t.Fatal(err)
				}
			})
		}))
	}
}

func TestTheCostDoesNotDependOnTheEndpoints(t *testing.T) {
	for _, test := range []struct {
		name        string
		canFailOver bool
		network     network
		// These are the most dials in a minute.
		closed, service int
	}{
		{"a member", true, always(answer), 30, 0},
		{"only mirrors", false, always(answer), 6, 0},
		{"only the Service's port is open", true, answersIf(onlyServicePort), 20, 20},
		{"no route", true, always(noAnswer), 24, 24},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRemote(test.canFailOver)
			r.network = test.network
			for i := range 250 {
				r.publish(fmt.Sprint("web-", i), "", 100, i)
			}
			defer r.start(t.Context())()
			time.Sleep(10 * time.Second)
			r.takeDials()
			time.Sleep(time.Minute)
			dials := r.takeDials()
			service := len(slices.DeleteFunc(slices.Clone(dials), func(to netip.AddrPort) bool {
				return !onlyServicePort(to)
			}))
			if closed := len(dials) - service; closed == 0 || closed > test.closed || service > test.service {
				t.Errorf("%s: %d dials to closed ports and %d to the Service's; want at most %d and %d",
					test.name, closed, service, test.closed, test.service)
			}
		})
	}
}

func TestANewLeaderStartsFromTheSlices(t *testing.T) {
	for _, test := range []struct {
		stored  PathState
		outcome dialOutcome
		// reported is the status before a verdict, and after the state in the end.
		planned, reported, after PathState
	}{
		{"", answer, PathUnknown, PathAnswers, PathAnswers},
		{"", noAnswer, PathUnknown, PathUnknown, PathNeverAnswered},
		{"damaged", noAnswer, PathUnknown, PathUnknown, PathNeverAnswered},
		{PathAnswers, noAnswer, PathAnswers, PathUnknown, PathLost},
		{PathLost, noAnswer, PathLost, PathLost, PathLost},
		{PathLost, answer, PathLost, PathLost, PathAnswers},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRemote(true)
			r.network = always(test.outcome)
			r.publish("web", test.stored, 1, 1)
			if got := r.State("east"); got != test.planned || r.Path("east") != nil {
				t.Errorf("%+v: before any check, plans get %q and the status %v", test, got, r.Path("east"))
			}
			defer r.start(t.Context())()
			time.Sleep(2 * time.Second)
			if got := r.Path("east").State; got != test.reported {
				t.Errorf("%+v: the status has %q at first", test, got)
			}
			time.Sleep(10 * time.Second)
			if got := r.Path("east").State; got != test.after {
				t.Errorf("%+v: the status has %q in the end", test, got)
			}
		})
	}
}

func TestOnlyUsableAddressesAreDialled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRemote(true)
		r.network = always(noAnswer)
		r.publish("web", "", 4, 1)
		endpoints := r.slices[cache.ObjectName{Name: "web"}].Endpoints
		endpoints[0].Conditions.Ready = new(false)
		endpoints[1].Addresses, endpoints[2].Addresses = []string{"127.0.0.1"}, []string{"169.254.0.1"}
		defer r.start(t.Context())()
		time.Sleep(time.Minute)
		dials := r.takeDials()
		if len(dials) == 0 || slices.ContainsFunc(dials, func(to netip.AddrPort) bool {
			return to.Addr().String() != endpoints[3].Addresses[0]
		}) {
			t.Errorf("dialled %v", dials)
		}
	})
}

func TestANewLeaderAnnouncesALossThatWasOnlyPartlyWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRemote(true)
		r.network = always(noAnswer)
		for i := range 200 {
			r.publish(fmt.Sprint("web-", i), PathAnswers, 1, 1)
		}
		r.publish("first", PathLost, 1, 1)
		defer r.start(t.Context())()
		synctest.Wait()
		if err := r.hasChanged(PathLost); err != nil {
			t.Error(err)
		}
	})
}

func TestAnAddressOutsideTheClusterHidesNoLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const outside = 200
		r := newRemote(true)
		r.publish("db", "", 1, outside)
		r.slices[cache.ObjectName{Name: "db"}].Annotations[meta.AnnotationSelectorless] = "true"
		defer r.start(t.Context())()
		r.timeUntil(PathAnswers)
		r.publish("web", "", 1, 1)
		time.Sleep(5 * time.Second)
		r.setNetwork(answersIf(func(to netip.AddrPort) bool { return to.Addr().As4()[2] == outside }))
		time.Sleep(8 * time.Second)
		if err := r.hasChanged(PathAnswers, PathLost); err != nil {
			t.Error(err)
		}
	})
}

// An outage may fail the readiness of some Pods before it ends the API server.
func TestAPathIsLostWhileTheServiceThatAnsweredGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRemote(true)
		r.publish("job", "", 1, 1)
		defer r.start(t.Context())()
		r.timeUntil(PathAnswers)
		r.publish("web", "", 1, 2)
		r.setNetwork(always(noAnswer))
		r.publish("job", "", 0)
		time.Sleep(8 * time.Second)
		if err := r.hasChanged(PathAnswers, PathLost); err != nil {
			t.Error(err)
		}
	})
}

func TestAFirewallThatOpensOneOfSeveralPortsLosesNoPath(t *testing.T) {
	for open := range uint16(portsPerAddress) {
		synctest.Test(t, func(t *testing.T) {
			const firstPort = 8000
			r := newRemote(true)
			r.network = answersIf(func(to netip.AddrPort) bool { return to.Port() == firstPort+open })
			replacePod := func(node int, ports int32) {
				r.ports = nil
				for i := range ports {
					r.ports = append(r.ports, discoveryv1.EndpointPort{Port: new(firstPort + i)})
				}
				r.publish("web", PathAnswers, 1, node)
				time.Sleep(10 * time.Second)
			}
			// A new leader doesn't know which port answered.
			replacePod(1, portsPerAddress)
			defer r.start(t.Context())()
			time.Sleep(10 * time.Second)
			// Once it does, the number of ports doesn't matter.
			for node := range 20 {
				replacePod(2+node, 10*portsPerAddress)
			}
			if err := r.hasChanged(PathAnswers); err != nil {
				t.Errorf("with the port %d open: %v", firstPort+open, err)
			}
		})
	}
}
