package writer

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// Trust says how much the writer may remove.
type Trust int

const (
	// AddOnly allows no write that could end traffic. It is for a source that is not
	// healthy.
	AddOnly Trust = iota
	// Routine allows removing endpoints and ports. It doesn't allow deleting a Service, or
	// the slices with a Service's last ready endpoints.
	Routine
	// Confirmed allows everything. It follows a consistent read at the source.
	Confirmed
)

// Result is what came of applying a plan.
type Result struct {
	// Services are the wanted ones that now exist and are ours.
	Services []*corev1.Service
	// Updates are the changes that were made to Services in place.
	Updates  []informers.Change[*corev1.Service]
	Problems []meta.Problem
	// Withheld is true if a write was left out because it needs a higher Trust.
	Withheld bool
	// RetryAt, if set, is when the plan should be applied again.
	RetryAt time.Time
}
