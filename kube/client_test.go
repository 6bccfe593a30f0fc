package kube

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestLiveRequestsPassBulkOnesInTheLimiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		limiter := newLimiter(Limits{QPS: 1, Burst: 1})
		for range 50 {
			go func() { _ = limiter.Wait(AsBulk(ctx)) }()
		}
		synctest.Wait()
		began := time.Now()
		if err := limiter.Wait(ctx); err != nil || time.Since(began) != 2*time.Second {
			t.Errorf("a live request waited %v, which is not one place in line: %v", time.Since(began), err)
		}
	})
}
