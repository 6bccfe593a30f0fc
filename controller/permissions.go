package controller

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/kube"
)

// This file and each Definition's Permissions are the only source of the daemon's RBAC rules. `check`
// tests them, and `make manifests` writes them into the kustomize manifests and the chart.

// Permission is some verbs on one resource.
type Permission struct {
	// Remote is true for a permission in each remote, and false for one in the local
	// cluster.
	Remote bool
	Group  string
	// Resource may have a subresource after a slash.
	Resource string
	// Namespace is "" for wherever the daemon watches.
	Namespace string
	Name      string
	Verbs     []string
	// Optional is true if the shipped roles grant it, and the daemon usually works without it.
	Optional bool
	// UnlessSubresource, if set, means that the permission is needed only where the resource is served
	// without that subresource. The shipped roles always grant it.
	UnlessSubresource string
	// Why, if set, becomes the rule's comment in the manifests.
	Why string
}

// Role is the permissions that are granted together.
type Role struct {
	// Name follows "svcbridge-" in the name of the shipped role. It is "" for the writer's.
	Name        string
	Permissions []Permission
}

// Roles lists what a daemon with these settings and controllers needs.
// elects is true if it takes part in the leader election.
func Roles(s *config.Settings, controllers []Definition, elects bool) []Role {
	roles := []Role{writerRole(s), electionRole(s, elects)}
	if s.CreateNamespaces {
		roles = append(roles, Role{"create-namespaces", []Permission{
			{Resource: "namespaces", Verbs: []string{"create"}},
		}})
	}
	if s.WriteEndpoints {
		roles = append(roles, Role{"write-endpoints", []Permission{
			{Resource: "endpoints", Verbs: []string{"get", "list", "watch", "create", "update"}},
			{
				Resource: "endpoints/restricted", Verbs: []string{"create"}, Optional: true,
				Why: "OpenShift asks for this when Endpoints have addresses of the cluster's own pods.",
			},
		}})
	}
	if s.ZoneHints {
		roles = append(roles, Role{"zone-hints", []Permission{{Resource: "nodes", Verbs: []string{"list", "watch"}}}})
	}
	if s.Publishing.Nodes {
		roles = append(roles, Role{"hub-nodes", []Permission{{Resource: "nodes", Verbs: []string{"list", "watch"}}}})
	}
	for _, c := range controllers {
		if c.Permissions != nil {
			roles = append(roles, Role{c.Name, c.Permissions(s)})
		}
	}
	return roles
}

// RemoteReaderPermissions returns what every controller that reads remotes needs in each of them.
func RemoteReaderPermissions() []Permission {
	return []Permission{
		{Remote: true, Resource: "services", Verbs: []string{"get", "list", "watch"}},
		{Remote: true, Group: discoveryv1.GroupName, Resource: "endpointslices", Verbs: []string{"list", "watch"}},
	}
}

// PublisherPermission returns what the daemon needs in its own cluster once it has a hub.
func PublisherPermission() Permission {
	return Permission{
		Group: mcs.GroupName, Resource: mcs.ServiceExportPluralName, Verbs: []string{"get", "list", "watch"},
		Why: "Only with a hub, on which the daemon publishes the Services that have a ServiceExport.",
	}
}

func writerRole(s *config.Settings) Role {
	all := []string{"get", "list", "watch", "create", "update", "delete"}
	needs := []Permission{
		{Resource: "services", Verbs: all},
		{Group: discoveryv1.GroupName, Resource: "endpointslices", Verbs: all},
		{
			Group: discoveryv1.GroupName, Resource: "endpointslices/restricted", Verbs: []string{"create"},
			Optional: true, Why: "OpenShift asks for this when a slice has addresses of the cluster's own pods.",
		},
		{
			Resource: "endpoints", Verbs: []string{"delete"},
			Why: "--adopt removes the Endpoints that the replaced tool left.",
		},
	}
	publishing := PublisherPermission()
	publishing.Optional = true
	needs = append(needs, publishing)
	events := Permission{Resource: "events", Verbs: []string{"create", "patch"}}
	switch s.WatchNamespace {
	case "":
		needs = append(needs,
			Permission{Resource: "namespaces", Verbs: []string{"list", "watch"}},
			events,
			Permission{
				Resource: "nodes", Verbs: []string{"list"}, Optional: true,
				Why: "Optional: a source's addresses in the local ranges are left out or reported.",
			},
			Permission{
				Group: networkingv1.GroupName, Resource: "servicecidrs", Verbs: []string{"list"}, Optional: true,
			},
			Permission{
				Group: coordinationv1.GroupName, Resource: "leases", Name: kube.ElectionLease("", s.Instance).Name,
				Verbs: []string{"list"}, Optional: true,
				Why: "Optional: finds a second installation with the same --instance. Change the name along with that.",
			})
	case s.Namespace: // The election's role allows Events there.
	default:
		needs = append(needs, events)
	}
	return Role{Permissions: needs}
}

// electionRole has what is needed in the daemon's own namespace.
func electionRole(s *config.Settings, elects bool) Role {
	var needs []Permission
	if elects {
		lease := kube.ElectionLease(s.Namespace, s.Instance)
		needs = []Permission{
			{
				Group: coordinationv1.GroupName, Resource: "leases", Namespace: lease.Namespace, Name: lease.Name,
				Verbs: []string{"get", "update"},
				Why:   "The Lease is named svcbridge-<instance>: change it here along with --instance.",
			},
			{
				Group: coordinationv1.GroupName, Resource: "leases", Namespace: lease.Namespace,
				Verbs: []string{"create"},
				Why:   "RBAC can't limit create by name.",
			},
		}
	}
	events := Permission{Resource: "events", Namespace: s.Namespace, Verbs: []string{"create", "patch"}}
	return Role{"election", append(needs, events)}
}
