package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/report"
)

// view is a status prepared for display. The terminal output and the HTML page both use
// it.
type view struct {
	Title   string
	Summary string
	// HasPaths is false on a standby, and where no path is checked.
	HasPaths bool

	// In both lists the problems come first.
	Sources  []sourceRow
	Services []report.ServiceStatus
}

type sourceRow struct {
	report.SourceStatus
	State, Age, PathState string
}

const (
	none    = "-"
	standby = "This replica is a standby. Only the leader knows the Services."
)

func newView(s report.Status, now time.Time) view {
	v := view{
		Title: fmt.Sprintf("svcbridge %s, instance %s", s.Version, s.Instance), Summary: summarize(s),
		Services: slices.Clone(s.Services),
	}
	if s.Cluster != "" {
		v.Title += ", cluster " + s.Cluster
	}
	if s.DryRun {
		v.Title += " (dry run)"
	}
	var healthy []sourceRow
	for _, source := range s.Sources {
		row := sourceRow{source, "unhealthy", none, none}
		if source.Path != nil {
			row.PathState, v.HasPaths = string(source.Path.State), true
		}
		if !source.Since.IsZero() {
			row.Age = duration.HumanDuration(max(0, now.Sub(source.Since)))
		}
		switch {
		case source.Healthy:
			row.State = "healthy"
		case source.Orphaned:
			row.State = "orphaned"
		}
		if source.Hub != "" && source.Reason == "" {
			row.Reason = "read through " + source.Hub
		}
		if source.Healthy && !pathIsLost(source) {
			healthy = append(healthy, row)
		} else {
			v.Sources = append(v.Sources, row)
		}
	}
	v.Sources = append(v.Sources, healthy...)
	slices.SortStableFunc(v.Services, func(a, b report.ServiceStatus) int { return compareStates(a.State, b.State) })
	return v
}

func pathIsLost(source report.SourceStatus) bool {
	return source.Path != nil && source.Path.State == probe.PathLost
}

// compareStates puts first a state that only a newer daemon knows.
func compareStates(a, b plan.State) int {
	return cmp.Or(cmp.Compare(slices.Index(states, a), slices.Index(states, b)), cmp.Compare(a, b))
}

func statesIn(counts map[plan.State]int) []plan.State {
	return slices.SortedFunc(maps.Keys(counts), compareStates)
}

// describeCounts returns a text such as "1 blocked, 12 synced".
func describeCounts(counts map[plan.State]int) string {
	var parts []string
	for _, state := range statesIn(counts) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
	}
	return strings.Join(parts, ", ")
}

func summarize(s report.Status) string {
	if !s.Leader {
		return standby
	}
	counts := map[plan.State]int{}
	for _, service := range s.Services {
		counts[service.State]++
	}
	summary := "Services: " + cmp.Or(describeCounts(counts), "none") + "."
	if len(s.Unmatched) > 0 {
		summary += " Nothing is named " + strings.Join(s.Unmatched, " or ") + "."
	}
	if len(counts) == 0 || len(s.Unmatched) > 0 {
		summary += " A Service is listed once its source has loaded and it is selected there; " +
			"`svcbridge explain` says why one isn't."
	}
	return summary
}

// localName is that of a row's Service, which may not exist.
func localName(service report.ServiceStatus) string {
	if service.Name == "" {
		return none
	}
	return nameOf(service)
}
