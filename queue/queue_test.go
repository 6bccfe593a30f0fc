package queue

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// tryGet takes the next item as a worker would, if one is due.
func tryGet[K comparable](q *Queue[K]) (Item[K], bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.next(); e != nil {
		return q.take(e), true
	}
	return Item[K]{}, false
}

// finish ends the work on an item from tryGet.
func finish[K comparable](q *Queue[K], item Item[K]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.finish(item)
}

// served returns the items that one worker gets, until the test ends.
func served(t *testing.T, q *Queue[string]) <-chan Item[string] {
	items := make(chan Item[string], 1)
	t.Cleanup(q.Serve(1, func(item Item[string]) { items <- item }))
	return items
}

func drain(q *Queue[string]) string {
	var keys []string
	for item, ok := tryGet(q); ok; item, ok = tryGet(q) {
		keys = append(keys, item.Key)
		finish(q, item)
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
	item, _ := tryGet(q)
	for _, key := range []string{"b", "c", "d", "a"} {
		q.AddFrom("east", key, Live)
	}
	q.AddFrom("north", "a", Live)
	finish(q, item)
	if got := drain(q); got != "bacd" {
		t.Errorf("got %s, want bacd", got)
	}
}

func TestBulkLeavesWorkersForLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New[string](t.Name(), 1)
		taken := make(chan string, 3)
		q.Serve(2, func(item Item[string]) {
			taken <- item.Key
			<-t.Context().Done()
		})
		defer q.ShutDown()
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
		items := served(t, q)
		item := <-items
		fail := func(atLeast time.Duration) time.Duration {
			began := time.Now()
			q.Retry(item, atLeast)
			item = <-items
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
		if item := <-served(t, q); time.Since(began) != time.Second || item.Lane != Live {
			t.Errorf("got the key after %v in lane %v", time.Since(began), item.Lane)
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
				finish(q, working[0])
				working = working[1:]
			}
		}
		t.Repeat(map[string]func(*rapid.T){"get": get, "done": done, "add": func(t *rapid.T) {
			key := rapid.IntRange(0, 5).Draw(t, "key")
			owed[key] = true
			q.AddFrom(rapid.SampledFrom([]string{"", "east", "north"}).Draw(t, "sender"), key,
				rapid.SampledFrom([]Lane{Bulk, Live}).Draw(t, "lane"))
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
