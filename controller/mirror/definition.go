package mirror

import (
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/address"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// New returns the mirror controller.
func New() controller.Definition { return newOptions().definition() }

func (o *options) definition() controller.Definition {
	return controller.Definition{
		Name:         name,
		Imports:      true,
		OldToolLabel: meta.LabelMirrored,
		Sections: []config.Section{
			{Key: name, FlagPrefix: "mirror-", Flags: o.flags(), PerRemote: remoteSettings},
		},
		Uses:                 append(config.RemoteReaderUses(), config.Use{Feature: config.FeatureStaleness}),
		Validate:             o.validate,
		ValidateRemotes:      validateRemotes,
		AvoidsLocalAddresses: true,
		Setup: func(m *controller.Manager, s *config.Settings) error {
			o.copiers, o.clusterName, o.namespace = s.Copiers, s.ClusterName, s.MirrorNamespace
			setup(m, o)
			return nil
		},
		OptInKeys: func() controller.OptInKeys {
			return controller.OptInKeys{
				Selector: o.selector.Selector,
				Options: []string{
					meta.AnnotationExportAs, plan.AnnotationExportTo, probe.Annotation, address.AnnotationAddresses,
				},
			}
		},
		Permissions: func(*config.Settings) []controller.Permission { return controller.RemoteReaderPermissions() },
	}
}
