package queue

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

func TestServeKeepsTheQueuesLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New[string](t.Name(), 1)
		var mu sync.Mutex
		var begun []string
		finish := make(chan struct{})
		q.Add("early", Bulk)
		stop := q.Serve(2, func(item Item[string]) {
			mu.Lock()
			begun = append(begun, item.Key)
			mu.Unlock()
			<-finish
		})
		expect := func(want ...string) {
			t.Helper()
			synctest.Wait()
			slices.Sort(begun)
			if !slices.Equal(begun, want) {
				t.Fatalf("the workers took %v, want %v", begun, want)
			}
		}
		q.Add("second-bulk", Bulk)
		q.Add("early", Live)
		expect("early")
		q.Add("live", Live)
		q.Add("third", Live)
		expect("early", "live")
		close(finish)
		expect("early", "early", "live", "second-bulk", "third")
		// Every worker has ended by now, so this needs a new one.
		q.Add("late", Bulk)
		expect("early", "early", "late", "live", "second-bulk", "third")
		stop()
		q.Add("too-late", Live)
		expect("early", "early", "late", "live", "second-bulk", "third")
	})
}

func TestStoppingWaitsForTheWorkAndDropsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, finish, worked, stopped := New[int](t.Name(), 1), make(chan struct{}), 0, make(chan struct{})
		stop := q.Serve(1, func(Item[int]) { <-finish; worked++ })
		q.Add(1, Live)
		q.Add(2, Live)
		go func() { stop(); close(stopped) }()
		synctest.Wait()
		select {
		case <-stopped:
			t.Fatal("stop returned while a worker had a key")
		default:
		}
		close(finish)
		<-stopped
		if worked != 1 {
			t.Errorf("%d keys were worked on, want 1", worked)
		}
	})
}

func TestQueuesShareTheirFurtherBulkWorkers(t *testing.T) {
	limit := &BulkLimit{Workers: 3}
	first, second := New[int]("first", 4), New[int]("second", 4)
	takeAll := func(q *Queue[int], want int) (taken []Item[int]) {
		t.Helper()
		for item, ok := tryGet(q); ok; item, ok = tryGet(q) {
			taken = append(taken, item)
		}
		if len(taken) != want {
			t.Fatalf("%s handed out %d keys, want %d", q.name, len(taken), want)
		}
		return taken
	}
	for _, q := range []*Queue[int]{first, second} {
		q.Share(limit)
		for key := range 9 {
			q.Add(key, Bulk)
		}
	}
	taken := takeAll(first, 3)
	takeAll(second, 1)
	second.Add(9, Live)
	takeAll(second, 1)
	for _, item := range taken {
		finish(first, item)
	}
	takeAll(second, 2)
}
