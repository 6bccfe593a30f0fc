package lease

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/spf13/pflag"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/svcbridge/svcbridge/controller"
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
	fs := pflag.NewFlagSet(name, pflag.ContinueOnError)
	fs.StringVar(&opts.namespace, "registry-namespace", registry.DefaultNamespace, "the `namespace` of the registry's Leases and of their Services")
	fs.DurationVar(&opts.keep, "registry-keep", 10*time.Minute, "how long a Service with no instance and an expired Lease are kept")
	return controller.Definition{
		Name:     name,
		Flags:    fs,
		Shares:   controller.DNSFlags,
		Validate: opts.validate,
		Setup:    func(m *controller.Manager, _ *controller.Settings) error { return setup(m, opts) },
		Marks: func() controller.Marks {
			return controller.Marks{Namespace: opts.namespace, Hint: "For lease, register an instance with `svcbridge register`"}
		},
		Permissions: func(*controller.Settings) []controller.Permission {
			return []controller.Permission{{
				Group: coordinationv1.GroupName, Resource: "leases", Namespace: opts.namespace,
				Verbs: []string{"get", "list", "watch", "delete"},
			}}
		},
	}
}

func (o *options) validate(s *controller.Settings) error {
	if o.keep < 0 {
		return fmt.Errorf("--registry-keep: %s is negative; give a duration such as 10m", o.keep)
	}
	return s.CheckWritable("registry-namespace", o.namespace)
}
