package consul

import (
	"context"
	"time"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
)

// minQueryInterval is the least time from one answer of a blocking query to the next request. The
// changes made in that time arrive in one answer.
const minQueryInterval = 100 * time.Millisecond

// progress says how an answer's index relates to that of the answer before.
type progress string

const (
	unchanged progress = "unchanged"
	advanced  progress = "advanced"
	// restarted marks the first answer, and the first after a failure or a lower index. Consul may
	// have lost its state, so equal indexes no longer mean equal objects.
	restarted progress = "restarted"
)

func progressOf(last, index uint64) progress {
	switch last {
	case 0:
		return restarted
	case index:
		return unchanged
	}
	return advanced
}

// follow repeats a blocking query until ctx ends. It calls apply for every answer, because a
// change of the token's permissions changes the answer but not the index.
func follow[T any](
	ctx context.Context, status *informers.StreamStatus, get func(context.Context, query) (T, uint64, error),
	apply func(T, progress),
) {
	defer status.Stop()
	var last uint64
	for backoff := kube.Reconnect; ; {
		answer, index, err := get(ctx, query{After: last})
		if ctx.Err() != nil {
			return
		}
		pause := time.After(minQueryInterval)
		switch {
		case err != nil:
			// Reset the index. A restarted server may have a lower one, and would block on ours.
			last, pause = 0, time.After(backoff.Step())
			status.Fail(err)
		case index < last:
			last = 0
		default:
			apply(answer, progressOf(last, index))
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

// changedKeys returns the keys that were added, removed or changed between two maps.
func changedKeys[K, V comparable](before, after map[K]V) (keys []K) {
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
