package lab

import (
	"context"
	"net"
	"sync"
)

// A gate holds up those who pass while it is shut. The zero value is open.
type gate struct {
	mu     sync.Mutex
	opened chan struct{} // nil while open
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened == nil {
		g.opened = make(chan struct{})
	}
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}

// pass waits for the gate to open. It fails if ctx has ended by then.
func (g *gate) pass(ctx context.Context) error {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened != nil {
		select {
		case <-opened:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// A gatedListener's connections move no byte while the gate is shut, and are
// all cut when the listener closes.
type gatedListener struct {
	net.Listener
	gate *gate
	life context.Context
	end  context.CancelCauseFunc
}

func newGatedListener(listener net.Listener, g *gate) *gatedListener {
	life, end := context.WithCancelCause(context.Background())
	return &gatedListener{Listener: listener, gate: g, life: life, end: end}
}

func (l *gatedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancelCause(l.life)
	context.AfterFunc(life, func() { _ = conn.Close() })
	return &gatedConn{Conn: conn, gate: l.gate, life: life, end: end}, nil
}

func (l *gatedListener) Close() error {
	err := l.Listener.Close()
	l.end(net.ErrClosed)
	return err
}

type gatedConn struct {
	net.Conn
	gate *gate
	life context.Context
	end  context.CancelCauseFunc
}

// Read waits afterwards, because it may have begun before the gate was shut.
func (c *gatedConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if err := c.gate.pass(c.life); err != nil {
		return 0, err
	}
	return n, err
}

func (c *gatedConn) Write(data []byte) (int, error) {
	if err := c.gate.pass(c.life); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

func (c *gatedConn) Close() error {
	c.end(net.ErrClosed)
	return nil
}
