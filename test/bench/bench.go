package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/svcbridge/svcbridge/test/lab"
)

// workers is the daemon's default --workers, which the floor has too.
const workers = 16

// bench is the state of one scenario.
type bench struct {
	scope
	scenario string
	quick    bool
	runs     int
	rows     []row
}

// size scales a count down for a quick run.
func (b *bench) size(full int) int {
	if b.quick {
		return max(full/20, 10)
	}
	return full
}

// repeat makes the runs, and stops what each has started before the next.
func (b *bench) repeat(run func(n int)) {
	for n := range b.runs {
		b.nested(func() { run(n) })
	}
}

func (b *bench) nested(work func()) { lab.Check(b, b.within(work)) }

// daemon starts svcbridge on default flags, as an administrator.
func (b *bench) daemon(local *lab.TestCluster, args ...string) *lab.Daemon {
	daemon := lab.Must(lab.StartDaemon(b.ctx, lab.DaemonOptions{Args: append([]string{"--kubeconfig", local.Kubeconfig}, args...)}))(b)
	b.supervise(daemon.Process, daemon.Stop)
	return daemon
}

// supervise ends a process with the scope, and shows its last words if the
// scope has failed.
func (b *bench) supervise(process *lab.Process, release func()) {
	b.Cleanup(func() {
		if process.Stop(); release != nil {
			release()
		}
		if logs := process.Logs(); b.failed {
			b.Logf("%s", logs[max(0, len(logs)-3000):])
		}
	})
}

func (b *bench) cluster(name string, controllers ...string) *lab.TestCluster {
	cluster := lab.NewCluster(b, lab.ClusterOptions{Name: name, Controllers: controllers})
	for n := range namespaces {
		lab.Check(b, cluster.Cluster.CreateNamespace(b.ctx, namespaceOf(n)))
	}
	return cluster
}

// parallel does count pieces of work with as many workers as the daemon has.
func (b *bench) parallel(count int, work func(n int) error) {
	errs := make([]error, count)
	workqueue.ParallelizeUntil(b.ctx, workers, count, func(n int) { errs[n] = work(n) })
	lab.Check(b, errors.Join(append(errs, b.ctx.Err())...))
}

// paced starts count pieces of work at a steady rate, however long each takes,
// or fewer, though at least one, if stop, which may be nil, says so.
func (b *bench) paced(count, perSecond int, stop func() bool, work func(n int) error) (started int) {
	errs := make([]error, count)
	var running sync.WaitGroup
	began := time.Now()
	for n := 0; n < count && b.ctx.Err() == nil && (stop == nil || n == 0 || !stop()); n++ {
		b.idle(time.Until(began.Add(time.Duration(n) * time.Second / time.Duration(perSecond))))
		running.Go(func() { errs[n] = work(n) })
		started++
	}
	running.Wait()
	lab.Check(b, errors.Join(append(errs, b.ctx.Err())...))
	return started
}

// idle lets time pass, for what is measured over a period.
func (b *bench) idle(period time.Duration) {
	select {
	case <-time.After(period):
	case <-b.ctx.Done():
	}
}

func (b *bench) usage(process *lab.Process) lab.Usage { return lab.Must(process.Usage())(b) }

func mebibytes(bytes uint64) float64       { return float64(bytes) / (1 << 20) }
func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// scope is a lab.TB outside a test, so that scenarios read like the tests.
type scope struct {
	ctx      context.Context
	cleanups []func()
	failed   bool
}

type failure struct{ error }

// within runs work, and then the clean-ups that it has added.
func (s *scope) within(work func()) (err error) {
	outerCtx, outerCleanups := s.ctx, s.cleanups
	ctx, cancel := context.WithCancel(outerCtx)
	s.ctx, s.cleanups = ctx, nil
	defer func() {
		cancel()
		for _, cleanup := range slices.Backward(s.cleanups) {
			cleanup()
		}
		s.ctx, s.cleanups = outerCtx, outerCleanups
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	work()
	return nil
}

func (s *scope) Cleanup(f func())                { s.cleanups = append(s.cleanups, f) }
func (s *scope) Context() context.Context        { return s.ctx }
func (s *scope) Failed() bool                    { return s.failed }
func (s *scope) Helper()                         {}
func (s *scope) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
func (s *scope) Fatalf(format string, args ...any) {
	s.failed = true
	panic(failure{fmt.Errorf(format, args...)})
}
func (s *scope) Errorf(format string, args ...any) { s.Fatalf(format, args...) }
func (s *scope) Skipf(format string, args ...any)  { s.Fatalf(format, args...) }
