package surrogate

import (
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
)

// New returns the surrogate controller. It needs no permission beyond the writer's.
func New() controller.Definition {
	opts := &options{}
	return controller.Definition{
		Name:           name,
		InheritsLabels: true,
		OldToolLabel:   labelOrigin,
		Sections:       []config.Section{{Key: name, FlagPrefix: "surrogate-", Flags: opts.flags()}},
		Uses:           []config.Use{{Feature: config.FeatureAdoption}},
		Validate:       opts.validate,
		OptInKeys:      opts.optInKeys,
		Setup: func(m *controller.Manager, _ *config.Settings) error {
			planner, err := opts.planner()
			if err == nil {
				follow(m, planner)
			}
			return err
		},
	}
}
