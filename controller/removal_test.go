package controller_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/test/fakeapi/daemon"
)

func TestARemovalWaitsForItsConfirmation(t *testing.T) {
	withSource(t, 1, nil, func(f *fixture) {
		f.edit(func() { f.confirmErr = kube.ErrCacheBehind })
		f.remove("k0")
		daemon.Run(time.Second)
		if f.service("k0") == nil {
			f.t.Fatal("the Service was deleted without a confirmation")
		}
		f.edit(func() { f.confirmErr = nil })
		daemon.Run(5 * time.Second)
		f.expect("k0", "")
	})
}

func TestNothingIsRemovedWhileTheSourceIsUnhealthy(t *testing.T) {
	withSource(t, 1, nil, func(f *fixture) {
		f.stream.Fail(errors.New("it is away"))
		f.remove("k0")
		f.set("new", entry{endpoints: 1})
		f.expect("k0", "k0=1 waiting")
		f.expect("new", "new=1 waiting")
		f.stream.Current()
		f.expect("k0", "")
	})
}

func TestWhatAListLacks(t *testing.T) {
	const held = "k0=1 held RemovalHeld"
	for name, test := range map[string]struct {
		had, lost int
		notFound  bool
		want      string
	}{
		"a few of many go":                    {had: 12, lost: 5},
		"most are held":                       {had: 11, lost: 6, notFound: true, want: held},
		"all of few go if they are deleted":   {had: 2, lost: 2, notFound: true},
		"all of few are held if they are not": {had: 2, lost: 2, want: held},
	} {
		t.Run(name, func(t *testing.T) {
			withSource(t, test.had, []string{"--removal-hold=1m"}, func(f *fixture) {
				f.edit(func() { f.notFound = test.notFound })
				f.listWithout(test.lost)
				daemon.Run(59 * time.Second)
				f.expect("k0", test.want)
				daemon.Run(2 * time.Second)
				f.expect("k0", "")
			})
		})
	}
}

func TestADelayedRemovalKeepsTheClusterIP(t *testing.T) {
	// The limit is reached all along, and must not refuse what takes no new room.
	flags := []string{"--removal-delay=1m", "--max-services-per-source=1"}
	for _, successor := range []string{"k0", "other"} {
		withSource(t, 1, flags, func(f *fixture) {
			before := f.service("k0")
			f.remove("k0")
			f.expect("k0", "k0=0 waiting")
			f.set(successor, entry{service: "k0", endpoints: 2})
			daemon.Run(2 * time.Minute)
			f.expect(successor, "k0=2 synced")
			if after := f.service("k0"); after == nil || after.UID != before.UID {
				f.t.Errorf("%s has got another Service", successor)
			}
			f.remove(successor)
			daemon.Run(61 * time.Second)
			f.expect(successor, "")
		})
	}
}

func TestAServiceThatCannotBeDeletedLosesItsEndpoints(t *testing.T) {
	withSource(t, 1, nil, func(f *fixture) {
		f.edit(func() { f.denied = []string{"delete services"} })
		f.remove("k0")
		f.expect("k0", "k0=0 degraded Forbidden")
	})
}

// A guard plans a key while it holds its lock, and workers take the same locks in their own order.
func TestEventsAndWorkersDoNotBlockEachOther(t *testing.T) {
	const keys = 50
	withSource(t, keys, nil, func(f *fixture) {
		var handlers sync.WaitGroup
		for range 4 {
			handlers.Go(func() {
				for i := range 50 * keys {
					f.reconciler.Changed(plan.Key{Namespace: namespace, Name: fmt.Sprint("k", i%keys)}, false)
					runtime.Gosched()
				}
			})
		}
		handlers.Wait()
		f.set("k0", entry{endpoints: 2})
		f.expect("k0", "k0=2 synced")
	})
}
