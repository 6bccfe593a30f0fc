package check

import (
	"context"
	"errors"

	"github.com/svcbridge/svcbridge/cli/status"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// This file reports what only the running daemon can test: the paths to a remote's addresses, since the
// caller's machine has other routes than the cluster, and the logins that need the pod's cloud identity.

// readSources returns what a running daemon knows, by remote. Before the installation there is none, so
// no error is reported.
func (c Check) readSources(ctx context.Context, client *kube.Client) map[string]report.SourceStatus {
	sources := map[string]report.SourceStatus{}
	fromCluster := c.Pod != nil || c.RemotesSecret != "" || c.Remotes.MayHaveHub()
	if !c.PathCheck && !fromCluster || len(c.needs(true)) == 0 {
		return sources
	}
	if leader, err := status.FromLeader(ctx, client, c.Instance, []string{c.Namespace}); err == nil {
		for _, source := range leader.Sources {
			sources[source.Name] = source
		}
		return sources
	}
	for remote := range status.StoredLosses(ctx, client, c.Instance, c.WatchNamespace) {
		sources[remote] = report.SourceStatus{Path: &probe.Path{State: probe.PathLost}}
	}
	return sources
}

func (c Check) addDaemonView(f *findings, remote remotes.Remote, source report.SourceStatus) {
	if errors.Is(remote.Err, errNeedsIdentity) {
		addHealth(f, source)
	}
	if c.PathCheck && source.Path != nil {
		addPath(f, *source.Path)
	}
}

func addHealth(f *findings, source report.SourceStatus) {
	switch health := (informers.HealthState{Healthy: source.Healthy, Reason: source.Reason}); {
	case source.Name == "" || source.Orphaned: // The leader doesn't answer, or has not seen the remote yet.
	case health.Healthy:
		f.add(OK, "the daemon reads it", "")
		for _, warning := range source.Warnings {
			f.add(Warning, warning, "")
		}
	case health.Failing():
		f.add(Failed, "the daemon can't read it: "+source.Reason, "")
	}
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
