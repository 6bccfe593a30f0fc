package writer

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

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
	// Failures has the wanted Services that could not be written whole.
	Failures map[cache.ObjectName]Failure
	// Withheld is true if a write was left out because it needs a higher Trust.
	Withheld bool
	// RetryAt, if set, is when the plan should be applied again.
	RetryAt time.Time
}

// Failure is what went wrong with one Service or its slices.
type Failure struct {
	// Err is set if a request has failed. It is also set for a rejection, which is not retried as an error.
	Err      error
	Problems []meta.Problem
	// Clusters are those whose slices could not be written, for another reason than a lost race.
	Clusters sets.Set[string]
}

// Has reports whether one of the problems has a reason.
func (f Failure) Has(reason string) bool {
	return slices.ContainsFunc(f.Problems, func(problem meta.Problem) bool { return problem.Reason == reason })
}

// AsError returns Err or else the first problem, and nil for the zero Failure.
func (f Failure) AsError() error {
	if f.Err != nil || len(f.Problems) == 0 {
		return f.Err
	}
	return errors.New(f.Problems[0].Message())
}
