//go:build !linux

package probe

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
)

// dialHalfOpen makes an ordinary connection here, since only Linux can hold the handshake's
// last packet back.
func dialHalfOpen(ctx context.Context, to netip.AddrPort) dialOutcome {
	conn, err := (&net.Dialer{Timeout: roundTime}).DialContext(ctx, "tcp", to.String())
	switch {
	case err == nil:
		_ = conn.Close()
	case !errors.Is(err, syscall.ECONNREFUSED):
		return noAnswer
	}
	return answer
}
