package explain

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/cli/hubstate"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// Hub is the caller's context for a hub. With it, a Service can be followed from a member that the caller
// has no context for.
type Hub struct {
	Cluster
	// members are all but the local cluster, and publishers those of them that have a record of the Service.
	members, publishers []string
}

func (q *Question) readHub(ctx context.Context, s *steps) (err error) {
	h := q.Hub
	if h.members, err = hubstate.Members(ctx, h.Client); err != nil {
		return err
	}
	h.members = slices.DeleteFunc(h.members, func(name string) bool { return name == q.Settings.ClusterName })
	records, err := h.Client.CoreV1().PodTemplates(metav1.NamespaceAll).
		List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + hub.ServiceName(q.Service)})
	if err != nil {
		return err
	}
	for _, stored := range records.Items {
		member, _ := hub.MemberOf(stored.Namespace)
		if !slices.Contains(h.members, member) {
			continue
		}
		switch record, err := hub.Decode(&stored); {
		case err != nil:
			s.add(Warning, &h.Cluster, "the record of %s from %s can't be used: %s", q.Service, member, err)
		case !record.Removed:
			h.publishers = append(h.publishers, member)
		}
	}
	if len(h.publishers) > 0 {
		s.add(OK, &h.Cluster, "%s is published by %s", q.Service, kube.Sample(h.publishers))
	} else {
		s.add(Warning, &h.Cluster, "no other member publishes %s", q.Service)
	}
	return nil
}

// hubContext is a guess without --hub-context.
func (q *Question) hubContext() string {
	if q.Hub == nil {
		return hub.DefaultName
	}
	return q.Hub.Context
}

// isReadThroughHub reports whether the planner gets a cluster's Service from the hub.
func (q *Question) isReadThroughHub(cluster string) bool {
	return q.Hub != nil && q.source(cluster) == nil && slices.Contains(q.Hub.publishers, cluster)
}

// hubRemote returns the hub for a planner. The members that don't publish the Service are kept out, so that
// none is waited for that may be dead.
func (q *Question) hubRemote() remotes.Remote {
	specs := q.Settings.Remotes
	specs.Reserved = slices.Concat(specs.Reserved, slices.DeleteFunc(slices.Clone(q.Hub.members), q.isReadThroughHub))
	return remotes.Remote{Name: q.Hub.Name, Connection: &remotes.Connection{Config: q.Hub.Config}, Hub: &specs}
}

// checkPublished tells whether a source that offers the Service has it on the hub, if the daemon needs it there.
func (r *route) checkPublished(source *Cluster) {
	through, known := r.Daemon.hubOf(source.Name)
	switch {
	case known && through == "", !r.offers(source):
	case r.Hub == nil && known:
		r.add(Unseen, r.Local, "the daemon reads %s through %s, which must have the Service", source.Name, through).
			fix("add --hub-context")
	case r.Hub != nil && slices.Contains(r.Hub.members, source.Name) && !slices.Contains(r.Hub.publishers, source.Name):
		r.add(Broken, &r.Hub.Cluster, "%s has not published %s", source.Name, r.Service).
			fix("if it is selected by a label of your own, give that to --hub-selector in %s; "+
				"otherwise check its export-to, and run `svcbridge status --context %s`",
				source.Name, kube.ShellWord(source.Context))
	}
}

// offers reports whether a source's Service has a label that the route's controller selects. One with only a
// ServiceExport is always published.
func (r *route) offers(source *Cluster) bool {
	svc := source.service(r.Service.Name)
	return svc != nil && r.optIn.Selector != nil && r.optIn.Selector.Matches(labels.Set(svc.Labels))
}
