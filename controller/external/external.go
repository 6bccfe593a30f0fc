package external

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

const (
	name            = "external"
	annotationHosts = meta.Prefix + "hosts"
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
				cidr, err := plan.ParseRange(text)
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
		Setup: func(m *controller.Manager) error {
			setup(m, planner{allowed, m.Stages()})
			return nil
		},
	}
}

func setup(m *controller.Manager, p planner) {
	services := m.Local.Services(labels.Everything())
	var loop *controller.Loop
	loop = m.NewLoop(m.Local, controller.Source{
		Producer: meta.Producer{Controller: name, Source: kube.LocalName},
		Health:   m.Local.Health,
		Keys: func() (keys []plan.Key) {
			for _, svc := range services.List() {
				if isAnnotated(svc) {
					keys = append(keys, cache.MetaObjectToName(svc))
				}
			}
			return keys
		},
		Plan: func(key plan.Key, _ time.Time) plan.Plan {
			return p.plan(services.Get(key), m.Writer.Slices(loop.Origin(key)))
		},
		Confirm: services.Confirm,
	})
	services.OnChange(func(change informers.Change[*corev1.Service]) {
		if isAnnotated(change.Old) || isAnnotated(change.New) {
			loop.Changed(change.Name, change.Listed)
		}
	})
}

func isAnnotated(svc *corev1.Service) bool {
	return svc != nil && labels.Set(svc.Annotations).Has(annotationHosts)
}
