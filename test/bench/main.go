// Command bench measures svcbridge on real API servers, beside the floor: a
// bare relay that makes the same writes and nothing else.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/svcbridge/svcbridge/test/lab"
)

// A scenario starts its own servers, and measures one or more rows.
type scenario struct {
	name string
	run  func(*bench)
	// runs is higher where a run is short, and so at the mercy of noise.
	runs int
}

var scenarios = []scenario{
	{"sync", benchSync, 9},
	{"latency", benchLatency, 3},
	{"requests", benchRequests, 3},
	{"busy", benchBusy, 3},
	{"flood", benchFlood, 3},
	{"scale", benchScale, 3},
	{"audit", benchAudit, 3},
	{"unexported", benchUnexported, 3},
	{"handover", benchHandover, 3},
	{"consul", benchConsul, 3},
	{"consul-export", benchConsulExport, 3},
	{"lease", benchLease, 3},
	{"surrogate", benchSurrogate, 3},
	{"expose", benchExpose, 3},
	{"failover", benchFailover, 3},
	{"probes", benchProbes, 3},
	{"names", benchNames, 3},
	{"drain", benchDrain, 3},
	{"churn", benchChurn, 1},
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == relayCommand {
		exitOn(relay(os.Args[2], os.Args[3], os.Args[4:]))
		return
	}
	if len(os.Args) > 1 && os.Args[1] == consulLoopCommand {
		exitOn(consulLoop(os.Args[2], os.Args[3]))
		return
	}
	quick := flag.Bool("quick", false, "one run at a twentieth of the size, which only shows that the benchmark works")
	only := flag.String("only", "", "the `scenarios` to run, with commas; the other rows of the JSON file stay")
	out := flag.String("out", "bin/benchmark.json", "the JSON `file` to write")
	publish := flag.Bool("publish", false, "measure nothing, and rewrite the docs from the JSON file")
	flag.Parse()
	if *publish {
		exitOn(publishReport(*out))
		return
	}
	exitOn(measure(*quick, strings.FieldsFunc(*only, func(r rune) bool { return r == ',' }), *out))
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func measure(quick bool, only []string, out string) error {
	for _, name := range only {
		if !slices.ContainsFunc(scenarios, func(s scenario) bool { return s.name == name }) {
			return fmt.Errorf("there is no scenario %q; docs/performance.md lists them", name)
		}
	}
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	if _, err := lab.Binary(ctx); err != nil {
		return err
	}
	chosen := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool {
		return len(only) > 0 && !slices.Contains(only, s.name)
	})
	// A quick run mostly waits for servers to start, and its figures don't count.
	atOnce := 1
	if quick {
		atOnce = 2
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	measured := make([][]row, len(chosen))
	var saving sync.Mutex
	workqueue.ParallelizeUntil(ctx, atOnce, len(chosen), func(n int) {
		var err error
		if measured[n], err = chosen[n].measure(ctx, quick); err == nil {
			saving.Lock()
			defer saving.Unlock()
			err = saveRows(out, measured[n])
		}
		if err != nil {
			fail(fmt.Errorf("%s: %w", chosen[n].name, err))
		}
	})
	if err := context.Cause(ctx); err != nil {
		return err
	}
	fmt.Printf("\n%s\nWrote %s.\n", table(slices.Concat(measured...)), out)
	return nil
}

func (s scenario) measure(ctx context.Context, quick bool) ([]row, error) {
	began := time.Now()
	b := &bench{scope: scope{ctx: ctx}, scenario: s.name, quick: quick, runs: s.runs}
	if quick {
		b.runs = 1
	}
	if err := b.within(func() { s.run(b) }); err != nil {
		return nil, err
	}
	fmt.Fprintf(os.Stderr, "%s took %v\n", s.name, time.Since(began).Round(time.Second))
	return b.rows, nil
}
