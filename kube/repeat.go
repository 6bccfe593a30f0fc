package kube

import "time"

// Repeat calls work after first, and then after each pause that it returns, until that is 0. It
// holds no goroutine during a pause. stop waits for a call that is under way.
func Repeat(first time.Duration, work func() (pause time.Duration)) (stop func()) {
	// idle holds the timer between calls, and stop closes it. A mutex would do the same, but the
	// clock of testing/synctest stands still for as long as a goroutine waits for one.
	idle := make(chan *time.Timer, 1)
	idle <- time.AfterFunc(first, func() {
		if timer, open := <-idle; open {
			if pause := work(); pause > 0 {
				timer.Reset(pause)
			}
			idle <- timer
		}
	})
	return func() {
		if timer, open := <-idle; open {
			timer.Stop()
			close(idle)
		}
	}
}
