package consulexport

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	k8stesting "k8s.io/client-go/testing"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// withWeb runs a test once web and db are registered. With db there, the loss of web is no total loss.
func withWeb(t *testing.T, test func(*fixture)) {
	withFixture(t, func(f *fixture) {
		f.export("web", "10.1.0.1")
		f.export("db", "10.1.0.9")
		f.start()
		f.expectWrites("register web 10.1.0.1", "register db 10.1.0.9")
		test(f)
	})
}

func TestAServiceIsRegisteredAndFollowed(t *testing.T) {
	withWeb(t, func(f *fixture) {
		got := f.instance("web", "10.1.0.1")
		if got.Port != 8080 || !slices.Contains(got.Tags, "k8s") || len(got.checks) != 1 || !got.isPassing() {
			f.t.Errorf("Consul has %+v", got)
		}
		f.expectReport("web", plan.StateSynced)
		f.setAddresses("web", "10.1.0.2")
		f.expectWrites("register web 10.1.0.2", "deregister web 10.1.0.1")
	})
}

func TestNothingIsWrittenWithoutAChange(t *testing.T) {
	withWeb(t, func(f *fixture) {
		f.runner.AddAll()
		f.expectWrites()
		f.start()
		f.expectWrites()
		f.expectReport("web", plan.StateSynced)
	})
}

func TestAnUnhealthyClusterOnlyAddsInstances(t *testing.T) {
	withWeb(t, func(f *fixture) {
		f.localStream.Fail(errors.New("the watch is broken"))
		f.setAddresses("web", "10.1.0.2")
		f.deleteService("db")
		f.expectWrites("register web 10.1.0.2")

		f.localStream.Current()
		f.expectWrites("deregister web 10.1.0.1", "deregister db 10.1.0.9")
	})
}

func TestARemovalWaitsForItsConfirmation(t *testing.T) {
	withWeb(t, func(f *fixture) {
		answersAt := time.Now().Add(2 * time.Second)
		f.api.Intercept = func(action k8stesting.Action) error {
			if action.Matches("get", "services") && time.Now().Before(answersAt) {
				return errors.New("the server is busy")
			}
			return nil
		}
		f.deleteService("web")
		f.expectWrites()
		f.expectReport("web", plan.StateDegraded)

		f.advance(10 * time.Second)
		f.expectWrites("deregister web 10.1.0.1")
	})
}

func TestACacheThatIsBehindRemovesNothing(t *testing.T) {
	withWeb(t, func(f *fixture) {
		// The cache learns of the deletion, but not yet that the Service is back.
		f.api.Late = true
		f.deleteService("web")
		f.export("web", "10.1.0.1")
		f.api.Deliver(1)
		f.expectWrites()
		if services := f.runner.Reconciler.Describe(plan.Key{Name: "web"}).Services; len(services) > 0 {
			f.t.Fatalf("the cache still has %v", services)
		}

		f.api.Deliver(f.api.Pending())
		f.expectWrites()
		f.expectReport("web", plan.StateSynced)
	})
}

func TestAMassAbsenceIsHeldAcrossARestart(t *testing.T) {
	withFixture(t, func(f *fixture) {
		const count = 6
		each := func(v verb) (writes []string) {
			for i := range count {
				writes = append(writes, fmt.Sprintf("%s web%d 10.1.0.1", v, i))
			}
			return writes
		}
		for i := range count {
			f.export(fmt.Sprint("web", i), "10.1.0.1")
		}
		f.removalHold = 30 * time.Second
		f.start()
		f.expectWrites(each(add)...)

		const wrongFlag = "--consul-export-allow-namespaces=other"
		began := time.Now()
		f.start(wrongFlag)
		f.expectWrites(each(hold)...)
		f.expectReport("web0", plan.StateHeld, meta.ReasonRemovalHeld)
		since, marked := f.instance("web0", "10.1.0.1").heldSince()
		if !marked || since.Sub(began).Abs() > time.Second {
			f.t.Fatalf("the stored mark is %v, want about %v", since, began)
		}

		// The next leader goes by the stored mark, and so ends the hold when the first one would have.
		f.advance(20 * time.Second)
		f.start(wrongFlag)
		f.expectWrites()
		f.expectReport("web0", plan.StateHeld, meta.ReasonRemovalHeld)
		f.advance(time.Until(since.Add(f.removalHold)))
		f.expectWrites(each(remove)...)
	})
}

func TestTheMarkOfAHoldGoesWhenItsServiceReturns(t *testing.T) {
	withWeb(t, func(f *fixture) {
		f.start("--consul-export-allow-namespaces=other")
		f.expectWrites("hold web 10.1.0.1", "hold db 10.1.0.9")
		f.start()
		f.expectWrites("update web 10.1.0.1", "update db 10.1.0.9")
		if since, marked := f.instance("web", "10.1.0.1").heldSince(); marked {
			f.t.Errorf("web is still marked as held since %v", since)
		}
	})
}

func TestTheLimitRefusesANewServiceUntilThereIsRoom(t *testing.T) {
	withWeb(t, func(f *fixture) {
		f.maxServices = 2
		f.start()
		f.export("cart", "10.1.0.5")
		f.setAddresses("web", "10.1.0.1", "10.1.0.2")
		f.expectWrites("register web 10.1.0.2")
		f.expectReport("cart", plan.StateRefused, meta.ReasonTooManyServices)

		f.deleteService("db")
		f.expectWrites("deregister db 10.1.0.9", "register cart 10.1.0.5")
		f.expectReport("cart", plan.StateSynced)
	})
}

func TestAnEditIsRepairedUntilItShowsAnotherWriter(t *testing.T) {
	withWeb(t, func(f *fixture) {
		overwrite := func() {
			edited := f.instance("web", "10.1.0.1")
			edited.Port = 9
			f.consul.edit(func() { f.consul.instances[refOf("web", "10.1.0.1")] = edited })
			f.advance(2 * minPollPause)
		}
		// Until a read has seen our own write, an edit can't be told from an outdated answer.
		f.advance(minPollPause)
		for range maxEdits - 1 {
			overwrite()
			f.expectWrites("update web 10.1.0.1")
			f.expectReport("web", plan.StateSynced)
		}
		overwrite()
		f.expectWrites()
		f.expectReport("web", plan.StateDegraded, meta.ReasonOverridden)

		// What changes in Kubernetes is still written.
		f.setAddresses("web", "10.1.0.1", "10.1.0.2")
		f.expectWrites("register web 10.1.0.2")
	})
}

func TestARefusedChangeIsReportedAndTriedAgain(t *testing.T) {
	withWeb(t, func(f *fixture) {
		f.consul.edit(func() { f.consul.refused = "10.1.0.2" })
		f.setAddresses("web", "10.1.0.1", "10.1.0.2", "10.1.0.3")
		f.expectWrites("register web 10.1.0.3")
		f.expectReport("web", plan.StateDegraded, meta.ReasonRejected)

		f.consul.edit(func() { f.consul.refused = "" })
		f.advance(10 * time.Second)
		f.expectWrites("register web 10.1.0.2")
		f.expectReport("web", plan.StateSynced)
	})
}

func TestADryRunWritesNothing(t *testing.T) {
	withWeb(t, func(f *fixture) {
		f.dryRun = true
		f.start("--consul-export-allow-namespaces=other")
		f.expectWrites()
		f.expectReport("web", plan.StateHeld, meta.ReasonRemovalHeld)

		f.start()
		f.setAddresses("web", "10.1.0.2")
		f.deleteService("db")
		f.expectWrites()

		// A real run shows that there was something to write.
		f.dryRun = false
		f.start()
		f.expectWrites("register web 10.1.0.2", "deregister web 10.1.0.1", "deregister db 10.1.0.9")
	})
}
