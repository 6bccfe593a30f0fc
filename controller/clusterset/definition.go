package clusterset

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"
	discoveryv1 "k8s.io/api/discovery/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/clusterset/planner"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

const name = "clusterset"

// labelJoin is the default label by which a Service joins.
const labelJoin = meta.Prefix + "global"

// producer has the local cluster as its source, since a merged Service has no single
// remote.
var producer = meta.Producer{Controller: name, Source: kube.LocalName}

type options struct {
	copiers                    meta.Copiers
	clusterName, flatNamespace string
	// partial is true if only some of the linked clusters are read, as by `explain`.
	partial bool

	selector, localFirst         *controller.Selector
	failbackAfter, failoverAfter time.Duration
	flags                        *pflag.FlagSet
}

// unansweredAfter is how long the API server may be away if the cluster's addresses have never
// answered. Any --failover-after replaces it, also 0.
func (o *options) unansweredAfter() time.Duration {
	if o.flags.Changed("failover-after") {
		return 0
	}
	return 2 * time.Minute
}

// New returns the clusterset controller.
func New() controller.Definition {
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	opts := &options{selector: controller.NewSelector(labelJoin), localFirst: &controller.Selector{Selector: labels.Nothing()}, flags: flags}
	flags.Var(opts.selector, "global-selector", "label selector for the Services that join their merged Service without a ServiceExport")
	flags.Var(opts.localFirst, "local-first-selector", "label selector for the Services whose merged Service prefers this cluster, as with the annotation "+planner.AnnotationFailover+"="+planner.LocalFirst)
	flags.DurationVar(&opts.failbackAfter, "failback-after", 5*time.Second, "how long a preferred cluster must stay ready, or a lost path must answer, before traffic returns to it")
	flags.DurationVar(&opts.failoverAfter, "failover-after", 0, "withdraw a cluster once its API server has been away for this long, even if its addresses answer; 0 is never; if not given, 2m for a cluster whose addresses have never answered")
	return controller.Definition{
		Name:         name,
		Imports:      true,
		OldToolLabel: meta.LabelGlobal,
		Flags:        flags,
		Shares:       slices.Concat(controller.RemoteFlags, []string{"adopt", "create-namespaces"}),
		ToResolve:    controller.ToResolveLoadBalancers,
		Validate:     opts.validate,
		Setup: func(m *controller.Manager, s *controller.Settings) error {
			opts.copiers, opts.clusterName, opts.flatNamespace = s.Copiers, s.ClusterName, s.MirrorNamespace
			opts.partial = s.Partial != nil
			return setup(m, opts)
		},
		Permissions: permissions,
		Marks: func() controller.Marks {
			return controller.Marks{
				Selector: opts.selector.Selector, Requests: []string{planner.AnnotationInPlace},
				Options: []string{planner.AnnotationFailover, planner.AnnotationMinReady, meta.AnnotationDrain, meta.AnnotationDrainSources, plan.AnnotationExportTo, probe.Annotation},
			}
		},
		OptionalAPIs: []controller.OptionalAPI{{
			Group:   mcs.GroupName,
			Without: "Services join by label alone here, and get no ServiceImport; docs/clusterset.md says how to install the CRDs",
		}},
	}
}

func (o *options) validate(s *controller.Settings) error {
	switch {
	case s.ClusterName == "":
		return errors.New("--cluster-name: the clusterset controller needs it; give the name that the other clusters use for this one")
	case slices.Contains(s.Remotes.Names(), s.ClusterName):
		return fmt.Errorf("--cluster-name: %q is also the name of a remote; give each cluster a name of its own", s.ClusterName)
	case o.failbackAfter < 0:
		return fmt.Errorf("--failback-after: %s is negative; use 0 to return at once", o.failbackAfter)
	case o.failoverAfter < 0:
		return fmt.Errorf("--failover-after: %s is negative; use 0 for never", o.failoverAfter)
	}
	return controller.CheckLabel("cluster-name", s.ClusterName)
}

func permissions(*controller.Settings) []controller.Permission {
	read := []string{"get", "list", "watch"}
	return []controller.Permission{
		{Group: mcs.GroupName, Resource: mcs.ServiceExportPluralName, Verbs: read},
		{Group: mcs.GroupName, Resource: mcs.ServiceExportPluralName + "/status", Verbs: []string{"update"}},
		{Group: mcs.GroupName, Resource: mcs.ServiceImportPluralName, Verbs: []string{"list", "watch", "create", "update", "delete"}},
		{Group: mcs.GroupName, Resource: mcs.ServiceImportPluralName + "/status", Verbs: []string{"update"}},
		{Remote: true, Resource: "services", Verbs: read},
		{Remote: true, Group: discoveryv1.GroupName, Resource: "endpointslices", Verbs: []string{"list", "watch"}},
		{Remote: true, Group: mcs.GroupName, Resource: mcs.ServiceExportPluralName, Verbs: read},
	}
}
