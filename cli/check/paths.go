package check

import (
	"context"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/cli/status"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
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
	// Without the leader's answer, merged Services still show a loss.
	list := func(ctx context.Context, options metav1.ListOptions) (*discoveryv1.EndpointSliceList, error) {
		options.LabelSelector = meta.OwnSliceSelector(c.Instance).String() + "," + meta.LabelSourceCluster
		return client.DiscoveryV1().EndpointSlices(c.WatchNamespace).List(ctx, options)
	}
	_ = remotes.EachListed(ctx, list, func(slice *discoveryv1.EndpointSlice) {
		if slice.Annotations[meta.AnnotationPath] == string(probe.PathLost) {
			paths[slice.Labels[meta.LabelSourceCluster]] = probe.Path{State: probe.PathLost}
		}
	})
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
