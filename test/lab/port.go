package lab

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come from below every system's ephemeral range, so no outgoing
// connection takes one while its server restarts.
const (
	firstPort = 18000
	portCount = 6000
)

// A Port is a loopback port that no other lab, in any process, will be given
// until it is released or this process ends.
type Port struct {
	Number int
	// The claim is a listener on a twin port: unlike a lock file, it works
	// between users and leaves nothing behind.
	claim net.Listener
}

// ReservePort finds a free port.
func ReservePort() (*Port, error) {
	offset := rand.IntN(portCount)
	for i := range portCount {
		number := firstPort + (offset+i)%portCount
		claim, err := net.Listen("tcp", loopback(number+portCount))
		if err != nil {
			continue
		}
		if probe, err := net.Listen("tcp", loopback(number)); err == nil {
			_ = probe.Close()
			return &Port{Number: number, claim: claim}, nil
		}
		_ = claim.Close()
	}
	return nil, errors.New("reserve a port: none is free on 127.0.0.1")
}

// Address returns 127.0.0.1:port.
func (p *Port) Address() string { return loopback(p.Number) }

// Release lets others have the port.
func (p *Port) Release() { _ = p.claim.Close() }

// listenReserved listens on a reserved port. It may take a second try: a child
// that is being started holds copies of sockets that have just been closed.
func listenReserved(netns *Netns, address string) (listener net.Listener, err error) {
	err = pollPatiently(context.Background(), func() (err error) {
		listener, err = netns.Listen(address)
		return err
	})
	return listener, err
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
