package lab

import (
	"context"
	"net"
	"strconv"
	"time"
)

// serveUDP has one of the servers answer each datagram with its own address.
func (n *Network) serveUDP(ip string) error {
	var conn net.PacketConn
	if err := n.Servers.onThread(func() (err error) {
		conn, err = net.ListenPacket("udp", net.JoinHostPort(ip, strconv.Itoa(TargetPort)))
		return err
	}); err != nil {
		return err
	}
	n.space.onClose(func() { _ = conn.Close() })
	go func() {
		for buffer := make([]byte, 1500); ; {
			_, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo([]byte(ip), from)
		}
	}()
	return nil
}

// A UDPFlow sends all its datagrams from one port of the client.
type UDPFlow struct{ conn net.Conn }

// OpenUDPFlow returns a flow to an IP address and port, which lasts until the network stops.
func (n *Network) OpenUDPFlow(ctx context.Context, address string) (UDPFlow, error) {
	conn, err := n.Client.DialContext(ctx, "udp", address)
	if err == nil {
		n.space.onClose(func() { _ = conn.Close() })
	}
	return UDPFlow{conn}, err
}

// Ask sends one datagram, and returns the server that answered.
func (f UDPFlow) Ask() (server string, err error) {
	if err := f.conn.SetDeadline(time.Now().Add(time.Second)); err != nil {
		return "", err
	}
	if _, err := f.conn.Write([]byte("who")); err != nil {
		return "", err
	}
	buffer := make([]byte, 1500)
	size, err := f.conn.Read(buffer)
	return string(buffer[:size]), err
}
