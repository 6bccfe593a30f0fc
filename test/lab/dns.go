package lab

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// A DNSFault is how a [DNS] server fails for one name.
type DNSFault int

// The zero DNSFault is none.
const (
	DNSServerFailure DNSFault = iota + 1
	DNSSilence
)

// A DNS is a name server on loopback whose answers a test sets. It gives a name's addresses
// in a new order each time, and NXDOMAIN for a name that has none.
type DNS struct {
	// Address is the value for --dns-server.
	Address string

	conn    net.PacketConn
	mu      sync.Mutex
	records map[string][]string
	faults  map[string]DNSFault
	queries map[string]int
}

// StartDNS starts a name server in a network namespace, which may be nil.
func StartDNS(netns *Netns) (*DNS, error) {
	d := &DNS{records: map[string][]string{}, faults: map[string]DNSFault{}, queries: map[string]int{}}
	if err := netns.onThread(func() (err error) {
		d.conn, err = net.ListenPacket("udp", "127.0.0.1:0")
		return err
	}); err != nil {
		return nil, err
	}
	d.Address = d.conn.LocalAddr().String()
	go d.serve()
	return d, nil
}

// NewDNS starts a name server that stops with its test.
func NewDNS(t TB, netns *Netns) *DNS {
	t.Helper()
	d := Must(StartDNS(netns))(t)
	t.Cleanup(d.Stop)
	return d
}

// Stop ends the server.
func (d *DNS) Stop() { _ = d.conn.Close() }

// Set replaces a name's addresses, and ends its fault.
func (d *DNS) Set(name string, addresses ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.records[name], d.faults[name] = slices.Clone(addresses), 0
}

// Fail makes the queries for a name fail.
func (d *DNS) Fail(name string, fault DNSFault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.faults[name] = fault
}

// Queries counts the queries for a name's IPv4 addresses.
func (d *DNS) Queries(name string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.queries[name]
}

func (d *DNS) serve() {
	for buffer := make([]byte, 1500); ; {
		size, from, err := d.conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		var message dnsmessage.Message
		if message.Unpack(buffer[:size]) != nil || len(message.Questions) != 1 || !d.answer(&message) {
			continue
		}
		if packed, err := message.Pack(); err == nil {
			_, _ = d.conn.WriteTo(packed, from)
		}
	}
}

// answer turns a query into its response, and reports whether to send that.
func (d *DNS) answer(message *dnsmessage.Message) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	question := message.Questions[0]
	name := strings.TrimSuffix(question.Name.String(), ".")
	if question.Type == dnsmessage.TypeA {
		d.queries[name]++
	}
	message.Response, message.Authoritative, message.Additionals = true, true, nil
	switch {
	case d.faults[name] != 0:
		message.RCode = dnsmessage.RCodeServerFailure
		return d.faults[name] != DNSSilence
	case len(d.records[name]) == 0:
		message.RCode = dnsmessage.RCodeNameError
	}
	header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
	for _, i := range rand.Perm(len(d.records[name])) {
		switch addr := netip.MustParseAddr(d.records[name][i]); {
		case addr.Is4() && question.Type == dnsmessage.TypeA:
			message.Answers = append(message.Answers, dnsmessage.Resource{
				Header: header, Body: &dnsmessage.AResource{A: addr.As4()},
			})
		case addr.Is6() && question.Type == dnsmessage.TypeAAAA:
			message.Answers = append(message.Answers, dnsmessage.Resource{
				Header: header, Body: &dnsmessage.AAAAResource{AAAA: addr.As16()},
			})
		}
	}
	return true
}
