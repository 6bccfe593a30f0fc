package probe

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"syscall"
	"time"
)

// dialHalfOpen sends a SYN, waits roundTime for the reply, and resets the connection before
// the handshake is complete, so the application never accepts it. HAProxy's checks do the same.
//
// net.Dialer can't be used. It reports a timeout if the process is scheduled late, even though
// the kernel has long had the reply, and it can't tell a reset from a firewall's ICMP error.
func dialHalfOpen(ctx context.Context, to netip.AddrPort) dialOutcome {
	family, level, receiveErrors := syscall.AF_INET6, syscall.IPPROTO_IPV6, syscall.IPV6_RECVERR
	var address syscall.Sockaddr = &syscall.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
	if to.Addr().Is4() {
		family, level, receiveErrors = syscall.AF_INET, syscall.IPPROTO_IP, syscall.IP_RECVERR
		address = &syscall.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return outcomeOf(err)
	}
	// The first option holds the last ACK back for 200 ms, and the second makes Close send a
	// reset. A sandbox's kernel may lack an option, which leaves an ordinary connection.
	_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 0)
	_ = syscall.SetsockoptLinger(fd, syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1})
	_ = syscall.SetsockoptInt(fd, level, receiveErrors, 1)

	err = syscall.Connect(fd, address)
	socket := os.NewFile(uintptr(fd), "path check")
	defer socket.Close()
	// Each further connect tells how the first one is doing.
	hasEnded := func(uintptr) bool {
		if isInProgress(err) {
			err = syscall.Connect(fd, address)
		}
		return !isInProgress(err)
	}
	raw, waitErr := socket.SyscallConn()
	if errors.Join(waitErr, socket.SetWriteDeadline(time.Now().Add(roundTime))) != nil {
		return notSent
	}
	defer context.AfterFunc(ctx, func() { _ = socket.SetWriteDeadline(time.Now()) })()
	// Write only waits. Whatever ends the wait, the kernel is asked once more.
	_ = raw.Write(hasEnded)
	if !hasEnded(0) || errors.Is(err, syscall.ECONNREFUSED) && hasICMPError(fd) {
		return noAnswer
	}
	return outcomeOf(err)
}

func isInProgress(err error) bool {
	return errors.Is(err, syscall.EINPROGRESS) || errors.Is(err, syscall.EALREADY)
}

// hasICMPError tells a firewall's refusal from that of the address itself, which is a reset.
func hasICMPError(fd int) bool {
	_, _, _, _, err := syscall.Recvmsg(fd, make([]byte, 1), nil, syscall.MSG_ERRQUEUE)
	return err == nil
}

func outcomeOf(err error) dialOutcome {
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case 0, syscall.EISCONN, syscall.ECONNREFUSED, syscall.ECONNRESET:
		return answer
	case syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS, syscall.EAGAIN:
		return notSent
	}
	return noAnswer
}
