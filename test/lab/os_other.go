//go:build !linux

package lab

import (
	"errors"
	"os"
	"syscall"
)

var errNoNetns = errors.New("network namespaces need Linux")

// Children stay in this process group, so at least Ctrl-C reaches them.
func childAttributes() *syscall.SysProcAttr { return nil }

func currentNetns() (*os.File, error) { return nil, errNoNetns }

func enterNetns(*os.File) error { return errNoNetns }

func enterNewNetns() error { return errNoNetns }
