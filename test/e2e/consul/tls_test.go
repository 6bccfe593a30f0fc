package consul

import (
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/svcbridge/svcbridge/test/lab"
)

// lossyListener can make the connections that it has accepted so far lose all
// that is sent on them, as when a firewall forgets them. Later ones work.
type lossyListener struct {
	net.Listener
	accepted, lostUpTo atomic.Int64
}

func (l *lossyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return lossyConn{conn, l, l.accepted.Add(1)}, err
}

type lossyConn struct {
	net.Conn
	listener *lossyListener
	number   int64
}

func (c lossyConn) Write(data []byte) (int, error) {
	if c.number <= c.listener.lostUpTo.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func TestDeadHTTP2ConnectionIsReplaced(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	proxy := httputil.NewSingleHostReverseProxy(lab.Must(url.Parse(s.consul.URL))(t))
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 2 {
			t.Errorf("the request came over %s", r.Proto)
		}
		proxy.ServeHTTP(w, r)
	}))
	listener := &lossyListener{Listener: front.Listener}
	front.Listener, front.EnableHTTP2 = listener, true
	front.StartTLS()
	t.Cleanup(front.Close)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	lab.Check(t,
		os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600))

	s.register("web", "10.0.0.1")
	s.startWithEnv([]string{"CONSUL_CACERT=" + ca}, "--consul-address="+front.URL)
	s.expectAlias("web", "web.service.consul")
	listener.lostUpTo.Store(listener.accepted.Load())
	s.register("db", "10.0.0.2")
	s.expectAlias("db", "db.service.consul")
}

func TestTLSSwitchMustBeABoolean(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	run := func(command, variable string) lab.Result {
		return lab.RunSvcbridge(t, lab.Command{
			Args: append([]string{command}, s.Args(s.flags()...)...), Env: []string{variable},
		})
	}
	for _, command := range []string{"check", "run"} {
		for _, variable := range []string{
			"CONSUL_HTTP_SSL_VERIFY=yes", "CONSUL_HTTP_SSL=on", "CONSUL_HTTP_SSL=true\n",
		} {
			name, _, _ := strings.Cut(variable, "=")
			if result := run(command, variable); result.Code != 2 || !strings.Contains(result.Stderr, "$"+name+":") {
				t.Fatalf("%s with %q: %+v", command, variable, result)
			}
		}
	}
	if result := run("check", "CONSUL_HTTP_SSL=False"); result.Code != 0 {
		t.Errorf("a boolean was refused: %+v", result)
	}
}
