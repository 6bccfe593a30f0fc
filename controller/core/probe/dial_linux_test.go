package probe

import (
	"net"
	"net/netip"
	"testing"
)

func TestAnApplicationDoesNotSeeTheDial(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	address := netip.MustParseAddrPort(listener.Addr().String())
	// A stall of 200 ms lets one handshake finish, so a busy machine may show a few.
	const dials, tolerated = 50, 5
	for range dials {
		if outcome := dialHalfOpen(t.Context(), address); outcome != answer {
			t.Fatalf("an open port gives %v", outcome)
		}
	}
	// Connections are accepted in order, so all earlier ones come before this.
	marker, err := net.Dial("tcp", address.String())
	if err != nil {
		t.Fatal(err)
	}
	defer marker.Close()
	for seen := 0; ; seen++ {
		conn, err := listener.Accept()
		if err != nil || seen > tolerated {
			t.Fatalf("the application has seen %d of %d dials: %v", seen, dials, err)
		}
		_ = conn.Close()
		if conn.RemoteAddr().String() == marker.LocalAddr().String() {
			break
		}
	}

	_ = listener.Close()
	if outcome := dialHalfOpen(t.Context(), address); outcome != answer {
		t.Errorf("a closed port gives %v", outcome)
	}
}
