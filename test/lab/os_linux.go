package lab

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A process group of its own keeps Ctrl-C from a child, so that the lab can
// stop things in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

func currentNetns() (*os.File, error) { return os.Open("/proc/thread-self/ns/net") }

func enterNetns(handle *os.File) error { return unix.Setns(int(handle.Fd()), unix.CLONE_NEWNET) }

func enterNewNetns() error { return unix.Unshare(unix.CLONE_NEWNET) }
