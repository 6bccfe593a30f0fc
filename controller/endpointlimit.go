package controller

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
)

const (
	// refusedRetry is the least time after which a key that didn't fit is planned again. Jitter
	// makes it up to twice as long.
	refusedRetry = 10 * time.Second
)

// endpointLimit enforces --max-endpoints-per-source on what each controller writes. A merged
// Service's endpoints count for the cluster that they came from.
type endpointLimit struct {
	writer *writer.Writer
	limit  int

	mu sync.Mutex
	// reserved has the growth that workers are about to write. It counts twice until they are done.
	reserved map[meta.Origin]map[meta.Producer]int
	// refused has what each origin's latest plan had to leave out.
	refused map[meta.Origin]map[meta.Producer]int
}

func newEndpointLimit(w *writer.Writer, limit int) *endpointLimit {
	return &endpointLimit{writer: w, limit: limit, reserved: map[meta.Origin]map[meta.Producer]int{}, refused: map[meta.Origin]map[meta.Producer]int{}}
}

// wantedBySource counts the endpoints of a plan.
func wantedBySource(origin meta.Origin, services []meta.DesiredService) map[meta.Producer]int {
	wanted := map[meta.Producer]int{}
	for _, want := range services {
		for _, slice := range want.Slices {
			wanted[origin.SourceOf(slice.Labels)] += len(slice.Endpoints)
		}
	}
	return wanted
}

// fit takes out of a plan what its sources have no room for. It returns false if the key has
// no output and can get none. release must follow.
//
// A Service grows only if all of it fits, so one that is far too large doesn't take every bit of
// room that another frees. Existing Services may pass the limit by a tenth, so that refused ones
// don't take that room either.
func (e *endpointLimit) fit(origin meta.Origin, planned *plan.Plan) bool {
	wanted, written := wantedBySource(origin, planned.Services), e.writer.Slices(origin)
	has := map[meta.Producer]int{}
	for _, slice := range written {
		has[origin.SourceOf(slice.Labels)] += len(slice.Endpoints)
	}
	e.release(origin)
	refused, exists := map[meta.Producer]int{}, len(written) > 0 || len(e.writer.Services(origin)) > 0
	for source, count := range wanted {
		if growth := count - has[source]; growth > 0 && !e.reserve(origin, source, growth, exists) {
			refused[source] = growth
		}
	}
	e.setRefused(origin, refused)
	if len(refused) == 0 {
		return true
	}
	planned.Amend, planned.WakeAt = nil, kube.Earliest(planned.WakeAt, time.Now().Add(wait.Jitter(refusedRetry, 1)))
	for _, source := range slices.SortedFunc(maps.Keys(refused), meta.Producer.Compare) {
		effect := "its endpoints are kept up to date, but their number doesn't grow"
		if has[source] == 0 {
			effect = "its endpoints are left out"
		}
		planned.AddProblems(meta.Problem{Reason: plan.ReasonTooManyEndpoints, Message: fmt.Sprintf(
			"%s has no room for this Service under --max-endpoints-per-source=%d, so %s; export less or raise the limit", source.Source, e.limit, effect)})
		truncate(origin, source, planned.Services, written)
	}
	return exists || len(refused) < len(wanted)
}

// truncate gives each Service no more of a source's endpoints than it has.
func truncate(origin meta.Origin, source meta.Producer, services []meta.DesiredService, written []*discoveryv1.EndpointSlice) {
	for i, want := range services {
		ofSource := func(slice meta.DesiredSlice) bool { return origin.SourceOf(slice.Labels) == source }
		kept := plan.Truncate(
			slices.DeleteFunc(slices.Clone(want.Slices), func(slice meta.DesiredSlice) bool { return !ofSource(slice) }),
			slices.DeleteFunc(slices.Clone(written), func(slice *discoveryv1.EndpointSlice) bool {
				return origin.SourceOf(slice.Labels) != source || meta.ServiceOf(slice) != plan.Key{Namespace: want.Service.Namespace, Name: want.Service.Name}
			}))
		services[i].Slices = append(slices.DeleteFunc(slices.Clone(want.Slices), ofSource), kept...)
	}
}

// reserveAll reports whether there is room for the slices of an amendment, even if all their
// endpoints are new. release must follow.
func (e *endpointLimit) reserveAll(origin meta.Origin, services []meta.DesiredService) bool {
	for source, count := range wantedBySource(origin, services) {
		if !e.reserve(origin, source, count, true) {
			return false
		}
	}
	return true
}

func (e *endpointLimit) reserve(origin meta.Origin, source meta.Producer, growth int, exists bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	room := e.limit - e.writer.Endpoints(source)
	if exists {
		room += e.limit / 10
	}
	for _, reserved := range e.reserved {
		room -= reserved[source]
	}
	if growth > room {
		return false
	}
	if e.reserved[origin] == nil {
		e.reserved[origin] = map[meta.Producer]int{}
	}
	e.reserved[origin][source] = growth
	return true
}

// release ends the work on an origin.
func (e *endpointLimit) release(origin meta.Origin) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.reserved, origin)
}

func (e *endpointLimit) setRefused(origin meta.Origin, refused map[meta.Producer]int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if delete(e.refused, origin); len(refused) > 0 {
		e.refused[origin] = refused
	}
}

// forget drops the refusals of a producer that has stopped.
func (e *endpointLimit) forget(producer meta.Producer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.refused, func(origin meta.Origin, _ map[meta.Producer]int) bool { return origin.Producer == producer })
}

// totalRefused returns how many endpoints each controller leaves out of each source.
func (e *endpointLimit) totalRefused() map[meta.Producer]int {
	e.mu.Lock()
	defer e.mu.Unlock()
	total := map[meta.Producer]int{}
	for _, refused := range e.refused {
		for source, count := range refused {
			total[source] += count
		}
	}
	return total
}
