package queue

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// tryGet returns the next item, if Get would not block.
func tryGet[K comparable](q *Queue[K]) (Item[K], bool) {
	q.mu.Lock()
	due := q.next() != nil
	q.mu.Unlock()
	if !due {
		return Item[K]{}, false
	}
	return q.Get()
}

func drain(q *Queue[string]) string {
	var keys []string
	for item, ok := tryGet(q); ok; item, ok = tryGet(q) {
		keys = append(keys, item.Key)
		q.Done(item)
	}
	return strings.Join(keys, "")
}

func TestOrder(t *testing.T) {
	// A capital adds its key to the live lane.
	for name, test := range map[string]struct{ adds, want string }{
		"first in, first out":       {"abc", "abc"},
		"one entry for each key":    {"abab", "ab"},
		"live goes first":           {"abC", "cab"},
		"live promotes":             {"abcDC", "dcab"},
		"bulk doesn't demote":       {"aBb", "ba"},
		"bulk has every fifth turn": {"xyABCDEFGHI", "abcdxefghyi"},
	} {
		q := New[string](name, 1)
		for _, key := range strings.Split(test.adds, "") {
			if lower := strings.ToLower(key); lower != key {
				q.Add(lower, Live)
			} else {
				q.Add(key, Bulk)
			}
		}
		if got := drain(q); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestSendersTakeTurns(t *testing.T) {
	// Each word has the keys of one sender, and the senders alternate.
	for name, test := range map[string]struct{ adds, want string }{
		"a flood doesn't go first":           {"abcde xy", "axbycde"},
		"a key leaves a flood":               {"abcde d", "adbce"},
		"a key doesn't join a flood":         {"a vwxyz z a", "avzwxy"},
		"a key near the front stays":         {"abc xyza", "axbycz"},
		"a sender's second add is no change": {"abc x ca", "axbc"},
	} {
		q := New[string](name, 1)
		for i, word := range strings.Fields(test.adds) {
			for _, key := range strings.Split(word, "") {
				q.AddFrom([]string{"east", "north"}[i%2], key, Live)
			}
		}
		if got := drain(q); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestAKeyWithAWorkerLeavesAFlood(t *testing.T) {
	q := New[string](t.Name(), 1)
	q.AddFrom("east", "a", Live)
	item, _ := q.Get()
	for _, key := range []string{"b", "c", "d", "a"} {
		q.AddFrom("east", key, Live)
	}
	q.AddFrom("north", "a", Live)
	q.Done(item)
	if got := drain(q); got != "bacd" {
		t.Errorf("got %s, want bacd", got)
	}
}

func TestBulkLeavesWorkersForLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New[string](t.Name(), 1)
		defer q.ShutDown()
		taken := make(chan string, 3)
		for range 2 {
			go func() {
				if item, ok := q.Get(); ok {
					taken <- item.Key // and never done
				}
			}()
		}
		q.Add("slow", Bulk)
		q.Add("next", Bulk)
		synctest.Wait()
		q.Add("urgent", Live)
		if got := []string{<-taken, <-taken}; !slices.Equal(got, []string{"slow", "urgent"}) {
			t.Errorf("the workers took %v", got)
		}
	})
}

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New[string](t.Name(), 1)
		q.Add("key", Live)
		item, _ := q.Get()
		fail := func(atLeast time.Duration) time.Duration {
			began := time.Now()
			q.Retry(item, atLeast)
			q.Done(item)
			item, _ = q.Get()
			return time.Since(began)
		}
		for want := 20 * time.Millisecond; want < 5*time.Minute; want *= 2 {
			if got := fail(0); got != min(want, 30*time.Second) || item.Lane != Live {
				t.Fatalf("waited %v in lane %v, want %v", got, item.Lane, want)
			}
		}
		q.Forget("key")
		if first, asked := fail(0), fail(time.Minute); first != 20*time.Millisecond || asked != time.Minute {
			t.Errorf("waited %v after Forget, and %v when asked for a minute", first, asked)
		}
	})
}

func TestEarliestTimerHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New[string](t.Name(), 1)
		began := time.Now()
		q.AddAfter("key", Live, time.Hour)
		q.AddAfter("key", Bulk, time.Second)
		q.AddAfter("key", Bulk, time.Minute)
		if item, _ := q.Get(); time.Since(began) != time.Second || item.Lane != Live {
			t.Errorf("got the key after %v in lane %v", time.Since(began), item.Lane)
		}
		q.ShutDown()
		if _, ok := q.Get(); ok {
			t.Error("Get succeeded after ShutDown")
		}
	})
}

func TestNoKeyIsLostOrShared(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := New[int]("property", 2)
		owed := map[int]bool{}
		var working []Item[int]
		get := func(t *rapid.T) {
			item, ok := tryGet(q)
			if !ok {
				return
			}
			if !owed[item.Key] || slices.ContainsFunc(working, func(w Item[int]) bool { return w.Key == item.Key }) {
				t.Fatalf("key %d was not added, or is with another worker", item.Key)
			}
			delete(owed, item.Key)
			working = append(working, item)
		}
		done := func(*rapid.T) {
			if len(working) > 0 {
				q.Done(working[0])
				working = working[1:]
			}
		}
		t.Repeat(map[string]func(*rapid.T){"get": get, "done": done, "add": func(t *rapid.T) {
			key := rapid.IntRange(0, 5).Draw(t, "key")
			owed[key] = true
			q.AddFrom(rapid.SampledFrom([]string{"", "east", "north"}).Draw(t, "sender"), key, rapid.SampledFrom([]Lane{Bulk, Live}).Draw(t, "lane"))
		}})
		for range 20 {
			done(t)
			get(t)
		}
		if len(owed) > 0 {
			t.Fatalf("never handed out: %v", owed)
		}
	})
}
