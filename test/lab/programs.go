package lab

import (
	"context"
	"os/exec"
)

// Program returns the path of a program that the lab runs.
func Program(_ context.Context, name string) (string, error) { return exec.LookPath(name) }
