package surrogate

import (
	"github.com/svcbridge/svcbridge/controller"
)

// New returns the surrogate controller. It needs no permission beyond the writer's.
func New() controller.Definition {
	opts := &options{}
	return controller.Definition{
		Name:           name,
		InheritsLabels: true,
		OldToolLabel:   labelOrigin,
		Flags:          opts.flags(),
		Shares:         []string{"adopt"},
		Validate:       opts.validate,
		Marks:          opts.marks,
		Setup: func(m *controller.Manager, _ *controller.Settings) error {
			planner, err := opts.planner()
			if err == nil {
				follow(m, planner)
			}
			return err
		},
	}
}
