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
	"github.com/svcbridge/svcbridge/controller/core/report"
)

// view is a status prepared for display. The terminal output and the HTML page both use
// it.
type view struct {
	Title   string
	Summary string

	Sources  []sourceRow
	Services []serviceRow
}

type sourceRow struct {
	report.SourceStatus
	State, Age string
}

type serviceRow struct {
	report.ServiceStatus
	Service string
	Synced  bool
}

const (
	none    = "-"
	standby = "This replica is a standby. Only the leader knows the Services."
)

func newView(s report.Status, now time.Time) view {
	v := view{Title: fmt.Sprintf("svcbridge %s, instance %s", s.Version, s.Instance), Summary: summarize(s)}
	if s.Cluster != "" {
		v.Title += ", cluster " + s.Cluster
	}
	if s.DryRun {
		v.Title += " (dry run)"
	}
	for _, source := range s.Sources {
		row := sourceRow{source, "unhealthy", none}
		if source.Orphaned {
			row.State = "orphaned"
		} else if source.Healthy {
			row.State = "healthy"
		}
		if !source.Since.IsZero() {
			row.Age = duration.HumanDuration(max(0, now.Sub(source.Since)))
		}
		v.Sources = append(v.Sources, row)
	}
	// The Services that are not synced come first.
	var synced []serviceRow
	for _, service := range s.Services {
		row := serviceRow{service, none, service.State == plan.StateSynced}
		if service.Name != "" {
			row.Service = service.Namespace + "/" + service.Name
		}
		if row.Synced {
			synced = append(synced, row)
		} else {
			v.Services = append(v.Services, row)
		}
	}
	v.Services = append(v.Services, synced...)
	return v
}

func summarize(s report.Status) string {
	if !s.Leader {
		return standby
	}
	counts := map[plan.State]int{}
	for _, service := range s.Services {
		counts[service.State]++
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
	}
	return "Services: " + cmp.Or(strings.Join(parts, ", "), "none. A Service is listed once its source has loaded and it is selected there") + "."
}

// Filter keeps the Services whose origin or name contains text.
func Filter(s report.Status, text string) report.Status {
	s.Services = slices.DeleteFunc(slices.Clone(s.Services), func(service report.ServiceStatus) bool {
		return !strings.Contains(service.Origin, text) && !strings.Contains(service.Namespace+"/"+service.Name, text)
	})
	return s
}

// AllWell reports whether every source is healthy and every Service synced.
func AllWell(s report.Status) bool {
	return !slices.ContainsFunc(s.Sources, func(source report.SourceStatus) bool { return !source.Healthy }) &&
		!slices.ContainsFunc(s.Services, func(service report.ServiceStatus) bool { return service.State != plan.StateSynced })
}
