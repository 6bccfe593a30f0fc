package check

import (
	"context"

	"github.com/svcbridge/svcbridge/cli/status"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube"
)

// This file reports the leader's path checks. The check dials no address itself, because the
// caller's machine has other routes than the cluster.

// readPaths returns the paths that a running daemon knows, by remote. Before the installation
// there are none, so no error is reported.
func (c Check) readPaths(ctx context.Context, client *kube.Client) map[string]probe.Path {
	paths := map[string]probe.Path{}
	if !c.PathCheck || len(c.needs(true)) == 0 {
		return paths
	}
	if leader, err := status.FromLeader(ctx, client, c.Instance, []string{c.Namespace}); err == nil {
		for _, source := range leader.Sources {
			if source.Path != nil {
				paths[source.Name] = *source.Path
			}
		}
		return paths
	}
	for remote := range status.StoredLosses(ctx, client, c.Instance, c.WatchNamespace) {
		paths[remote] = probe.Path{State: probe.PathLost}
	}
	return paths
}

func addPath(f *findings, path probe.Path) {
	switch path.State {
	case probe.PathAnswers:
		f.add(OK, "its addresses answer the daemon", "")
	case probe.PathLost:
		f.add(Failed, path.Fault(), "")
	case probe.PathNeverAnswered:
		f.add(Warning, path.Fault(), "")
	}
}
