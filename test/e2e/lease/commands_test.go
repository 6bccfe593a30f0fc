package lease

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/svcbridge/svcbridge/test/lab"
)

func TestLookup(t *testing.T) {
	s := newSite(t)
	watch := s.background(s.as(s.reader, "lookup", "web", "--watch", "-o=json", "--tag=zone=a,b"))
	lab.Eventually(t, logs(watch, "[]\n"))
	tagged := s.register("web", "fd00::1", "--id=one", "--tag=zone=a,b", "--ttl=1m")
	s.register("web", "10.0.0.2", "--tag=odd\x1b", "--ttl=1m")
	lab.Eventually(t, s.hasLeases(2))
	const one = `[{"name":"web","id":"one","address":"fd00::1","port":80,"tags":["zone=a,b"]}]` + "\n"

	for args, want := range map[string]lab.Result{
		"web": {
			Stdout: "ADDRESS ID TAGS 10.0.0.2:80 10.0.0.2-80 \"odd\\x1b\" [fd00::1]:80 one zone=a,b",
		},
		"web -o=json --tag=zone=a,b": {Stdout: strings.TrimSpace(one)},
		"db":                         {Code: 1, Stderr: "no live instance"},
		"db -o=json":                 {Code: 1, Stdout: "[]"},
		"web -o=yaml":                {Code: 2, Stderr: "--output"},
		"":                           {Code: 2, Stderr: "the service's name"},
	} {
		got := lab.Svcbridge(t, s.as(s.reader, strings.Fields("lookup "+args)...)...)
		if got.Code != want.Code || strings.Join(strings.Fields(got.Stdout), " ") != want.Stdout ||
			!strings.Contains(got.Stderr, want.Stderr) {
			t.Errorf("lookup %s: got %+v, want %+v", args, got, want)
		}
	}
	lab.Eventually(t, logs(watch, one))
	terminate(t, tagged)
	lab.Eventually(t, logs(watch, "[]\n"+one+"[]\n"))
	terminate(t, watch)
}

func TestRegisterRefuses(t *testing.T) {
	s := newSite(t)
	for args, want := range map[string]lab.Result{
		"--address=10.0.0.1":                          {Code: 2, Stderr: "port"},
		"--address=10.0.0.1:80 --port=80":             {Code: 2, Stderr: "invalid address"},
		"--address=10.0.0.1 --port=80 --ttl=1500ms":   {Code: 2, Stderr: "invalid ttl"},
		"--address=10.0.0.1 --port=80 --check-http=/": {Code: 2, Stderr: "--check-http"},
		"--address=10.0.0.1 --port=80":                {Code: 1, Stderr: "bind the Role svcbridge-registrant"},
	} {
		got := lab.Svcbridge(t, s.as(s.reader, strings.Fields("register web "+args)...)...)
		if got.Code != want.Code || !strings.Contains(got.Stderr, want.Stderr) {
			t.Errorf("register %s: got %+v, want %+v", args, got, want)
		}
	}
	lab.Check(t, s.hasLeases(0)())
}

func TestRegisteredOnlyWhileTheCheckPasses(t *testing.T) {
	s := newSite(t)
	var status atomic.Int32
	status.Store(http.StatusServiceUnavailable)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(int(status.Load()))
	}))
	defer server.Close()
	host, port, _ := net.SplitHostPort(server.Listener.Addr().String())

	byHTTP := s.register("web", host, "--port="+port, "--check-interval=100ms", "--check-http="+server.URL)
	lab.Eventually(t, logs(byHTTP, "503"))
	lab.Check(t, s.hasLeases(0)())
	for range 2 {
		status.Store(http.StatusOK)
		lab.Eventually(t, s.hasLeases(1))
		status.Store(http.StatusInternalServerError)
		lab.Eventually(t, s.hasLeases(0))
	}
	terminate(t, byHTTP)

	byTCP := s.register("web", host, "--port="+port, "--check-interval=100ms", "--check-tcp")
	lab.Eventually(t, s.hasLeases(1))
	server.Close()
	lab.Eventually(t, s.hasLeases(0))
	terminate(t, byTCP)
}
