package lab

import (
	"context"
	"io"
	"net"
)

// acceptAll serves each connection in a goroutine until the listener closes.
func acceptAll(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go serve(conn)
	}
}

// splice copies both ways until either side or ctx ends, then closes both.
func splice(ctx context.Context, a, b net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		cancel()
	}
	go pump(a, b)
	go pump(b, a)
	<-ctx.Done()
	_, _ = a.Close(), b.Close()
}
