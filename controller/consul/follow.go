package consul

import (
	"context"
	"time"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
)

// coalesce is the least time from one answer of a blocking query to the next
// request. The changes in between arrive together.
const coalesce = 100 * time.Millisecond

// follow repeats a blocking query until ctx ends. apply gets every answer, since
// rights can change an answer under the same index. moved is true if the index
// is another, or can't be compared with the last.
func follow[T any](ctx context.Context, status *informers.StreamStatus, get func(context.Context, query) (T, uint64, error), apply func(answer T, moved bool)) {
	defer status.Stop()
	var last uint64
	for backoff := kube.Reconnect; ; {
		answer, index, err := get(ctx, query{after: last})
		if ctx.Err() != nil {
			return
		}
		pause := time.After(coalesce)
		switch {
		case err != nil:
			// The server may come back with a lower index, and would block on ours.
			last, pause = 0, time.After(backoff.Step())
			status.Fail(err)
		case index < last:
			last = 0
		default:
			apply(answer, index != last)
			last, backoff = index, kube.Reconnect
			status.Current()
			status.Loaded()
		}
		select {
		case <-pause:
		case <-ctx.Done():
			return
		}
	}
}

// differing returns the keys that two answers don't agree on.
func differing[K, V comparable](before, after map[K]V) (keys []K) {
	for key, value := range after {
		if old, known := before[key]; !known || old != value {
			keys = append(keys, key)
		}
	}
	for key := range before {
		if _, kept := after[key]; !kept {
			keys = append(keys, key)
		}
	}
	return keys
}
