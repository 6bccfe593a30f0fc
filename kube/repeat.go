package kube

import (
	"sync"
	"time"
)

// Repeat calls work after first, and then after each pause that it returns, until that is 0. It
// holds no goroutine during a pause. stop waits for a call that is under way.
func Repeat(first time.Duration, work func() (pause time.Duration)) (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer
	stopped := false
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(first, func() {
		mu.Lock()
		defer mu.Unlock()
		if stopped {
			return
		}
		if pause := work(); pause > 0 {
			timer.Reset(pause)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		timer.Stop()
	}
}
