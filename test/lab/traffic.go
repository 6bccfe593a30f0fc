package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	requestTimeout = 10 * time.Second
	loadPause      = 20 * time.Millisecond
	maxLoadTime    = 10 * time.Minute
)

// Resolver asks the node's CoreDNS, from the client.
func (n *Network) Resolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return n.Client.DialContext(ctx, network, net.JoinHostPort(NodeIP, "53"))
	}}
}

// Lookup asks the node's CoreDNS, from the client, for a full name's IPv4
// addresses. Nothing is cached.
func (n *Network) Lookup(ctx context.Context, name string) ([]string, error) {
	ips, err := n.Resolver().LookupNetIP(ctx, "ip4", strings.TrimSuffix(name, ".")+".")
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		dnsErr.Server = NodeIP // it names the host's server, which was not asked
	}
	addresses := make([]string, len(ips))
	for i, ip := range ips {
		addresses[i] = ip.Unmap().String()
	}
	return addresses, err
}

// Request makes one HTTP request from the client to a host or host:port, with a
// new lookup and a new connection. It returns the server that answered.
func (n *Network) Request(ctx context.Context, host string) (server string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return httpGet(ctx, httpClient(n.dialFromClient), "http://"+host)
}

func (n *Network) dialFromClient(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if net.ParseIP(host) == nil {
		addresses, err := n.Lookup(ctx, host)
		if err != nil {
			return nil, err
		}
		host = addresses[0]
	}
	return n.Client.DialContext(ctx, network, net.JoinHostPort(host, port))
}

// A Tally counts a load's requests.
type Tally struct {
	Requests int
	Answers  map[string]int // by server
	Failures []error
}

// Err returns nil if there were requests, and all were answered.
func (t Tally) Err() error {
	switch {
	case t.Requests == 0:
		return errors.New("no request was made")
	case len(t.Failures) > 0:
		return fmt.Errorf("%d of %d requests failed, the first at %w", len(t.Failures), t.Requests, t.Failures[0])
	}
	return nil
}

// A Load makes requests one after another: at most 50 a second, for at most ten
// minutes.
type Load struct {
	stop context.CancelFunc
	done chan struct{}

	mu    sync.Mutex
	tally Tally
}

// StartLoad calls [Network.Request] in a loop until the load or the network stops.
func (n *Network) StartLoad(host string) *Load {
	ctx, stop := context.WithTimeout(context.Background(), maxLoadTime)
	load := &Load{stop: stop, done: make(chan struct{}), tally: Tally{Answers: map[string]int{}}}
	n.space.onClose(func() { load.Stop() })
	go func() {
		defer close(load.done)
		for ; ctx.Err() == nil; time.Sleep(loadPause) {
			// The last request runs to its end, so that a hung one is counted.
			load.record(n.Request(context.WithoutCancel(ctx), host))
		}
	}()
	return load
}

func (l *Load) record(server string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally.Requests++
	if err != nil {
		l.tally.Failures = append(l.tally.Failures, fmt.Errorf("%s: %w", time.Now().Format("15:04:05.000"), err))
	} else {
		l.tally.Answers[server]++
	}
}

// Tally returns the counts so far.
func (l *Load) Tally() Tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Tally{
		Requests: l.tally.Requests, Answers: maps.Clone(l.tally.Answers), Failures: slices.Clone(l.tally.Failures),
	}
}

// HasMadeMore is the condition that count requests have been made since this call.
func (l *Load) HasMadeMore(count int) func() error {
	before := l.Tally().Requests
	return func() error {
		if made := l.Tally().Requests - before; made < count {
			return fmt.Errorf("%d more requests were made, want %d", made, count)
		}
		return nil
	}
}

// Stop ends the load and returns its counts.
func (l *Load) Stop() Tally {
	l.stop()
	<-l.done
	return l.Tally()
}
