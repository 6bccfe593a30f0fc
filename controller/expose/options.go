package expose

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/kube/meta"
)

type options struct {
	skupper     bool
	copiers     meta.Copiers
	clusterName string
}

func (o *options) configMap() string {
	if o.skupper {
		return "skupper-services"
	}
	return "svcbridge-services"
}

// keySets returns the sets of annotations to read. The first one that an object opts in with is
// used.
func (o *options) keySets() []*annotationKeys {
	if o.skupper {
		return []*annotationKeys{nativeKeys, skupperKeys}
	}
	return []*annotationKeys{nativeKeys}
}

func (o *options) optInKeys() controller.OptInKeys {
	optIn := controller.OptInKeys{OnWorkloads: true}
	for _, keys := range o.keySets() {
		optIn.Requests = append(optIn.Requests, keys.protocol)
		optIn.Options = append(optIn.Options, keys.address, keys.port, keys.target, keys.headless)
	}
	return optIn
}

// New returns the expose controller.
func New() controller.Definition {
	opts := &options{}
	flags := config.NewFlags()
	flags.BoolVar(&opts.skupper, "expose-skupper", false,
		"also read the skupper.io annotations, and keep the definitions in skupper-services")
	return controller.Definition{
		Name:      name,
		Sections:  []config.Section{{Key: name, FlagPrefix: "expose-", Flags: flags}},
		OptInKeys: opts.optInKeys,
		Setup: func(m *controller.Manager, s *config.Settings) error {
			opts.copiers, opts.clusterName = s.Copiers, s.ClusterName
			follow(m, opts)
			return nil
		},
		Permissions: func(*config.Settings) []controller.Permission {
			read := []string{"get", "list", "watch"}
			return []controller.Permission{
				{Group: appsv1.GroupName, Resource: "deployments", Verbs: read},
				{Group: appsv1.GroupName, Resource: "statefulsets", Verbs: read},
				{Group: appsv1.GroupName, Resource: "daemonsets", Verbs: read},
				{
					Resource: "configmaps", Name: opts.configMap(),
					Verbs: []string{"get", "list", "watch", "update", "delete"},
					Why:   "The second name is for --expose-skupper.",
				},
				{Resource: "configmaps", Verbs: []string{"create"}, Why: "RBAC can't limit create by name."},
			}
		},
	}
}
