package controller

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/kube"
)

// Permissions lists what a daemon with these settings and controllers needs.
// elects is true if it takes part in the leader election.
func (s *Settings) Permissions(controllers []Definition, elects bool) []Permission {
	all := []string{"get", "list", "watch", "create", "update", "delete"}
	record := []string{"create", "patch"}
	needs := []Permission{
		{Resource: "services", Verbs: all},
		{Group: discoveryv1.GroupName, Resource: "endpointslices", Verbs: all},
		{Resource: "endpoints", Verbs: []string{"delete"}},
		{Resource: "events", Verbs: record},
	}
	if s.WatchNamespace == "" {
		needs = append(needs, Permission{Resource: "namespaces", Verbs: []string{"list", "watch"}})
	} else {
		needs = append(needs, Permission{Resource: "events", Namespace: s.Namespace, Verbs: record})
	}
	if s.WriteEndpoints {
		needs = append(needs, Permission{Resource: "endpoints", Verbs: all})
	}
	if s.ZoneHints {
		needs = append(needs, Permission{Resource: "nodes", Verbs: []string{"list", "watch"}})
	}
	if s.CreateNamespaces {
		needs = append(needs, Permission{Resource: "namespaces", Verbs: []string{"create"}})
	}
	if elects {
		lease := kube.ElectionLease(s.Namespace, s.Instance)
		needs = append(needs,
			Permission{Group: coordinationv1.GroupName, Resource: "leases", Namespace: lease.Namespace, Name: lease.Name, Verbs: []string{"get", "update"}},
			Permission{Group: coordinationv1.GroupName, Resource: "leases", Namespace: lease.Namespace, Verbs: []string{"create"}})
	}
	for _, c := range controllers {
		if c.Permissions != nil {
			needs = append(needs, c.Permissions(s)...)
		}
	}
	return needs
}
