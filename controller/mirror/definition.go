package mirror

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// New returns the mirror controller.
func New() controller.Definition {
	opts := newOptions()
	return controller.Definition{
		Name:         name,
		Imports:      true,
		OldToolLabel: meta.LabelMirrored,
		Flags:        opts.flags(),
		Shares:       slices.Concat(controller.RemoteFlags, []string{"stale-after", "adopt", "create-namespaces"}),
		ToResolve:    controller.ToResolveLoadBalancers,
		Validate:     opts.validate,
		Setup: func(m *controller.Manager, s *controller.Settings) error {
			opts.copiers, opts.clusterName, opts.namespace = s.Copiers, s.ClusterName, s.MirrorNamespace
			setup(m, opts)
			return nil
		},
		Marks: func() controller.Marks {
			return controller.Marks{
				Selector: opts.selector.Selector, TargetReason: reasonTargetMissing,
				Options: []string{meta.AnnotationExportAs, plan.AnnotationExportTo, probe.Annotation},
			}
		},
		Permissions: func(*controller.Settings) []controller.Permission {
			return []controller.Permission{
				{Remote: true, Resource: "services", Verbs: []string{"get", "list", "watch"}},
				{Remote: true, Group: discoveryv1.GroupName, Resource: "endpointslices", Verbs: []string{"list", "watch"}},
			}
		},
	}
}
