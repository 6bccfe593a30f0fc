package lease

import (
	"net/netip"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/registry"
)

type options struct {
	namespace string
	keep      time.Duration
	// allowed, if not empty, holds the only ranges that are published.
	allowed []netip.Prefix
}

// New returns the lease controller.
func New() controller.Definition {
	opts := &options{}
	fs := config.NewFlags()
	fs.StringVar(&opts.namespace, "registry-namespace", registry.DefaultNamespace,
		"the `namespace` of the registry's Leases and of their Services")
	fs.DurationVar(&opts.keep, "registry-keep", 10*time.Minute,
		"how long a Service with no instance and an expired Lease are kept")
	fs.Var((*config.Ranges)(&opts.allowed), "registry-allowed-cidrs",
		"drop and report the addresses of instances outside these `ranges`; repeatable")
	return controller.Definition{
		Name:     name,
		Sections: []config.Section{{Key: name, FlagPrefix: "registry-", Flags: fs}},
		Uses:     []config.Use{{Feature: config.FeatureDNS}, {Feature: config.FeatureProbes}},
		Validate: opts.validate,
		Setup:    func(m *controller.Manager, _ *config.Settings) error { return setup(m, opts) },
		OptInKeys: func() controller.OptInKeys {
			return controller.OptInKeys{
				Namespace: opts.namespace, Options: []string{probe.Annotation},
				Hint: "For lease, register an instance with `svcbridge register`",
			}
		},
		Permissions: func(*config.Settings) []controller.Permission {
			return []controller.Permission{{
				Group: coordinationv1.GroupName, Resource: "leases", Namespace: opts.namespace,
				Verbs: []string{"get", "list", "watch", "delete"},
			}}
		},
	}
}

func (o *options) validate(s *config.Settings) error {
	if o.keep < 0 {
		return config.Mistakef("registry-keep", "%s is negative; give a duration such as 10m", o.keep)
	}
	return s.CheckWritable("registry-namespace", o.namespace)
}
