package poll

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
)

func origin(name string) meta.Origin { return meta.Origin{Key: cache.ObjectName{Name: name}} }

// counter is a cache whose checks take a second, and whose result never changes.
type counter struct {
	*Cache[string, bool]
	mu              sync.Mutex
	checks, changes map[string]int
	running, most   int
}

func startCounter(t *testing.T, perSecond, atOnce int) *counter {
	c := &counter{checks: map[string]int{}, changes: map[string]int{}}
	c.Cache = New(Config[string, bool]{
		PerSecond: perSecond, AtOnce: atOnce,
		Changed: func(o meta.Origin) { c.locked(func() { c.changes[o.Key.Name]++ }) },
		Check: func(_ context.Context, target string, _ bool) (bool, time.Duration) {
			c.locked(func() { c.checks[target]++; c.running++; c.most = max(c.most, c.running) })
			time.Sleep(time.Second)
			c.locked(func() { c.running-- })
			return true, time.Minute
		},
	})
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.Run(t.Context())
	}()
	t.Cleanup(func() { <-done })
	return c
}

func (c *counter) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (c *counter) after(d time.Duration) (text string) {
	time.Sleep(d)
	c.locked(func() { text = fmt.Sprint("checks ", c.checks, ", changes ", c.changes, ", targets ", c.Len()) })
	return text
}

func TestASharedTargetIsCheckedOnceUntilItsLastUserGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startCounter(t, 100, 10)
		expect := func(d time.Duration, want string) {
			t.Helper()
			if got := c.after(d); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		c.Use(origin("a"), []string{"x"})
		expect(2*time.Second, "checks map[x:1], changes map[a:1], targets 1")
		// The result may have come after b was planned.
		c.Use(origin("b"), []string{"x"})
		c.Use(origin("b"), []string{"x"})
		c.Use(origin("a"), nil)
		expect(70*time.Second, "checks map[x:2], changes map[a:1 b:1], targets 1")
		c.Forget(meta.Producer{})
		expect(70*time.Second, "checks map[x:2], changes map[a:1 b:1], targets 0")
	})
}

func TestTheRateAndTheConcurrencyAreBounded(t *testing.T) {
	for _, test := range []struct{ perSecond, atOnce, started int }{{10, 1000, 51}, {1000, 5, 30}} {
		synctest.Test(t, func(t *testing.T) {
			c := startCounter(t, test.perSecond, test.atOnce)
			for i := range 500 {
				c.Use(origin(fmt.Sprint(i)), []string{fmt.Sprint(i)})
			}
			c.after(5050 * time.Millisecond)
			c.locked(func() {
				if len(c.checks) != test.started || c.most > test.atOnce {
					t.Errorf("%+v: %d checks started, and %d ran at once", test, len(c.checks), c.most)
				}
			})
		})
	}
}
