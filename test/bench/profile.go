package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/svcbridge/svcbridge/test/lab"
)

// profile starts a CPU profile of our daemon, if -profiles asks for it. The function ends it, and saves
// it with profiles of the heap and the goroutines. A later window of the same name replaces the files.
func (b *bench) profile(who contender, daemon *lab.Daemon, window string) (save func()) {
	if b.profiles == "" || who != ours {
		return func() {}
	}
	var conn *net.TCPConn
	lab.Eventually(b, func() (err error) {
		conn, err = net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: daemon.Port})
		return err
	})
	lab.Must(fmt.Fprint(conn, "GET /debug/pprof/profile?seconds=3600 HTTP/1.0\r\n\r\n"))(b)
	return func() {
		defer conn.Close()
		if b.failed {
			return
		}
		// The window's length isn't known in advance. Go ends a profile early when the client closes its side.
		lab.Check(b, conn.CloseWrite())
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		lab.Check(b, err)
		defer response.Body.Close()
		lab.Check(b, os.MkdirAll(b.profiles, 0o755))
		for kind, data := range map[string][]byte{
			"cpu":       lab.Must(io.ReadAll(response.Body))(b),
			"heap":      []byte(lab.Must(daemon.Get(b.ctx, "/debug/pprof/heap"))(b)),
			"goroutine": []byte(lab.Must(daemon.Get(b.ctx, "/debug/pprof/goroutine"))(b)),
		} {
			lab.Check(b,
				os.WriteFile(filepath.Join(b.profiles, fmt.Sprintf("%s-%s.%s.pprof", b.scenario, window, kind)),
					data, 0o644))
		}
	}
}
