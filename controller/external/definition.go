package external

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/spf13/pflag"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/probe"
)

// New returns the external controller.
func New() controller.Definition {
	var cidrs []string
	var allowed []netip.Prefix
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	flags.StringSliceVar(&cidrs, "external-allowed-cidrs", nil, "the only `ranges` that "+annotationHosts+" may lead to; default: all but loopback and link-local")
	return controller.Definition{
		Name:   name,
		Flags:  flags,
		Shares: slices.Concat(controller.DNSFlags, controller.ProbeFlags),
		Validate: func(*controller.Settings) error {
			for _, text := range cidrs {
				cidr, err := controller.ParseRange(text)
				if err != nil {
					return fmt.Errorf("--external-allowed-cidrs: %w", err)
				}
				allowed = append(allowed, cidr)
			}
			return nil
		},
		Marks: func() controller.Marks {
			return controller.Marks{Requests: []string{annotationHosts}, Options: []string{probe.Annotation}}
		},
		Setup: func(m *controller.Manager, _ *controller.Settings) error {
			setup(m, allowed)
			return nil
		},
	}
}
