package kube

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// If stop waits in a way that keeps synctest's clock from moving, the case "during a call" hangs.
func TestRepeatEndsAtStopOrAtAPauseOfZero(t *testing.T) {
	// Each call takes 2 s. They start at 1 s, 6 s and 11 s, and the third asks for no more.
	for name, c := range map[string]struct {
		stopAt, wantReturn time.Duration
		wantStarts         []time.Duration
	}{
		"before the first call": {0, 0, nil},
		"during a call":         {2 * time.Second, 3 * time.Second, []time.Duration{time.Second}},
		"during a pause":        {9 * time.Second, 9 * time.Second, []time.Duration{time.Second, 6 * time.Second}},
		"after the last call": {
			time.Minute, time.Minute, []time.Duration{time.Second, 6 * time.Second, 11 * time.Second},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				var starts []time.Duration
				stop := Repeat(time.Second, func() time.Duration {
					starts = append(starts, time.Since(began))
					time.Sleep(2 * time.Second)
					if len(starts) == 3 {
						return 0
					}
					return 3 * time.Second
				})
				time.Sleep(c.stopAt)
				stop()
				stop()
				if returned := time.Since(began); returned != c.wantReturn {
					t.Errorf("stop returned at %v, want %v", returned, c.wantReturn)
				}
				time.Sleep(time.Hour)
				if !slices.Equal(starts, c.wantStarts) {
					t.Errorf("the calls started at %v, want %v", starts, c.wantStarts)
				}
			})
		})
	}
}
