package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/svcbridge/svcbridge/test/lab/programs"
)

var built struct {
	sync.Mutex
	path string
}

// Binary returns the path of svcbridge: $LAB_BINARY if that is set, or else a
// build of the checkout, with the race detector if this program has it.
func Binary(ctx context.Context) (path string, err error) {
	if path := os.Getenv("LAB_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	built.Lock()
	defer built.Unlock()
	if built.path == "" {
		built.path, err = build(ctx)
	}
	return built.path, err
}

// build leaves it to the go command to see that the last binary is up to date.
func build(ctx context.Context) (string, error) {
	cache, err := programs.CacheDir()
	if err != nil {
		return "", err
	}
	unlock, err := programs.Lock(ctx, filepath.Join(cache, "build.lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	variant, cgo := "plain", "CGO_ENABLED=0"
	if raceEnabled {
		variant, cgo = "race", "CGO_ENABLED=1"
	}
	path := filepath.Join(cache, "build", variant, "svcbridge")
	args := []string{"build", fmt.Sprintf("-race=%t", raceEnabled), "-buildvcs=false", "-o", path, "."}
	if _, err := (Command{Path: "go", Args: args, Env: []string{cgo}, Dir: filepath.Dir(cache)}).Output(
		ctx); err != nil {
		return "", err
	}
	return path, nil
}

// DaemonOptions say how to run svcbridge.
type DaemonOptions struct {
	// Args follow "svcbridge run". The lab adds --listen.
	Args []string
	Env  []string
	// Binary is run in place of [Binary].
	Binary string
	// Netns holds the daemon, which then listens on all addresses there.
	Netns *Netns
}

// A Daemon is a process of "svcbridge run".
type Daemon struct {
	*Process
	// URL is where it serves, as seen from its own network namespace.
	URL  string
	Port int

	client *http.Client
}

// StartDaemon starts svcbridge, and doesn't wait for it to be ready.
func StartDaemon(ctx context.Context, options DaemonOptions) (_ *Daemon, err error) {
	binary := options.Binary
	if binary == "" {
		if binary, err = Binary(ctx); err != nil {
			return nil, err
		}
	}
	port, err := ReservePort()
	if err != nil {
		return nil, err
	}
	listen := port.Address()
	if options.Netns != nil {
		listen = fmt.Sprintf(":%d", port.Number)
	}
	args := slices.Concat([]string{"run", "--listen=" + listen}, options.Args)
	process, err := StartProcess(Command{Path: binary, Args: args, Env: options.Env, Netns: options.Netns})
	if err != nil {
		port.Release()
		return nil, err
	}
	go func() {
		<-process.Done()
		port.Release()
	}()
	return &Daemon{
		Process: process, URL: "http://" + port.Address(), Port: port.Number,
		client: httpClient(options.Netns.DialContext),
	}, nil
}

// WaitReady waits for /readyz, and gives up at once if the daemon ends.
func (d *Daemon) WaitReady(ctx context.Context) error {
	return d.Await(ctx, func(ctx context.Context) error {
		_, err := d.Get(ctx, "/readyz")
		return err
	})
}

// Get returns the body at a path. Any status but 200 is an error.
func (d *Daemon) Get(ctx context.Context, path string) (string, error) {
	return httpGet(ctx, d.client, d.URL+path)
}

// Status decodes the JSON at /status.
func (d *Daemon) Status(ctx context.Context, into any) error {
	body, err := d.Get(ctx, "/status")
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(body), into)
}

// Metrics scrapes /metrics.
func (d *Daemon) Metrics(ctx context.Context) (Metrics, error) {
	body, err := d.Get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	return ParseMetrics(strings.NewReader(body))
}

// Terminate sends SIGTERM and waits. Any exit code but 0 is an error.
func (d *Daemon) Terminate(ctx context.Context) error {
	d.Signal(syscall.SIGTERM)
	code, err := d.Wait(ctx)
	if err == nil && code != 0 {
		return fmt.Errorf("after SIGTERM, svcbridge ended with %v", d.cmd.ProcessState)
	}
	return err
}

// Usage is what a process has used since it started.
type Usage struct {
	CPU          time.Duration // user and system, in steps of 10 ms
	RSS, PeakRSS uint64        // bytes
}

// Usage reads a running process's figures from /proc, so it needs Linux.
func (p *Process) Usage() (Usage, error) {
	proc, err := procfs.NewProc(p.PID())
	if err != nil {
		return Usage{}, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return Usage{}, err
	}
	status, err := proc.NewStatus()
	return Usage{
		CPU: time.Duration(stat.CPUTime() * float64(time.Second)), RSS: status.VmRSS, PeakRSS: status.VmHWM,
	}, err
}
