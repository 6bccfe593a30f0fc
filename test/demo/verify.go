package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/svcbridge/svcbridge/test/lab"
)

var verifyStop = stop{
	title:   "verify: both clusters agree with a fresh read of their sources",
	prepare: func(context.Context, *demo) (west, east []string, err error) { return nil, nil, nil },
	show: func(ctx context.Context, d *demo) error {
		return steps(
			func() error { return d.verify(ctx, d.east) },
			func() error { return d.verify(ctx, d.west) },
		)
	},
}

// verify runs the command with the flags of the cluster's daemon.
func (d *demo) verify(ctx context.Context, cluster *lab.Cluster) error {
	return d.svcbridge(ctx, cluster, append([]string{"verify"}, d.flags[cluster]...)...)
}

// svcbridge runs a command as the user would. Any exit code but 0 is an error.
func (d *demo) svcbridge(ctx context.Context, cluster *lab.Cluster, args ...string) error {
	binary, err := lab.Binary(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("%s$ svcbridge %s\n", cluster.Name, strings.Join(args, " "))
	out, err := lab.Command{Path: binary, Args: args}.Output(ctx)
	if err == nil {
		fmt.Print(out)
	}
	return err
}
