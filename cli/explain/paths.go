package explain

import (
	"context"

	"github.com/svcbridge/svcbridge/cli/inspect"
	"github.com/svcbridge/svcbridge/cli/status"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file tells of the Services whose requests go to a remote that doesn't answer.

// describePathDown names the Services that have the problem, since one in place may work while the
// merged one doesn't.
func (r *route) describePathDown(t inspect.Trace, problem meta.Problem) {
	var failing []string
	for _, svc := range t.Services {
		if t.For(svc).PathDown() {
			failing = append(failing, svc.Name)
		}
	}
	subject := ""
	if len(failing) > 0 {
		subject = " of " + kube.Sample(failing)
	}
	r.addProblem(Broken, r.Local, problem.Reason+subject, problem)
}

// checkStoredLoss is for a mirror. Its own slices store no loss, so without the leader's status
// only those of its neighbours can tell.
func (r *route) checkStoredLoss(ctx context.Context, t inspect.Trace) {
	remote := t.Origin.Source
	if r.Daemon.status != nil || !r.Settings.PathCheck || r.source(remote) == nil || len(t.Services) == 0 {
		return
	}
	if status.StoredLosses(ctx, r.Local.Client, r.Settings.Instance, t.Services[0].Namespace).Has(remote) {
		problem := probe.MirrorDownProblem(remote)
		r.addProblem(Broken, r.Local, problem.Reason+" of "+t.Services[0].Name, problem)
	}
}
