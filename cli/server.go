package cli

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/pprof"
	"runtime"
	"time"

	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/cli/inspect"
	"github.com/svcbridge/svcbridge/cli/status"
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/metrics"
)

// Serve starts the daemon's HTTP server.
func Serve(config *Config, manager *controller.Manager) (stop func(), _ error) {
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w; choose another address", err)
	}
	b := build()
	metrics.BuildInfo.WithLabelValues(b.version, b.revision, runtime.Version()).Set(1)

	server := &http.Server{
		Handler: routes(config, inspect.New(manager, &config.Settings)), ReadHeaderTimeout: 10 * time.Second,
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			klog.ErrorS(err, "The HTTP server has stopped")
		}
	}()
	klog.InfoS("Serving", "address", listener.Addr().String())
	return func() { _ = server.Close() }, nil
}

func routes(config *Config, inspector *inspect.Inspector) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics.Handler(inspector.Metrics))
	mux.Handle("GET /healthz", probe(func() bool { return true }))
	mux.Handle("GET /readyz", probe(inspector.Ready))
	mux.Handle("GET /status", status.Handler(func() report.Status {
		current := inspector.Status()
		current.Version = build().version
		return current
	}))
	if config.Pprof {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	return mux
}

func probe(passes func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !passes() {
			http.Error(w, "the local cluster's caches have not loaded; the log says why", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}
}
