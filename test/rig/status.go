package rig

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/test/lab"
)

// Rows returns what the status lists for an origin, such as "local/shop/web".
func Rows(daemon *lab.TestDaemon, origin string) ([]report.ServiceStatus, error) {
	status, err := Status(context.Background(), daemon.Daemon)
	return slices.DeleteFunc(status.Services, func(s report.ServiceStatus) bool { return s.Origin != origin }), err
}

// HasProblem is the condition that the status gives a problem's reason, such as "Forbidden",
// for any Service of an origin and in any state.
func HasProblem(daemon *lab.TestDaemon, origin, reason string) func() error {
	return func() error {
		rows, err := Rows(daemon, origin)
		hasReason := func(s report.ServiceStatus) bool { return strings.Contains(s.Reason, reason) }
		if err == nil && !slices.ContainsFunc(rows, hasReason) {
			return fmt.Errorf("%s has no problem %s: %+v", origin, reason, rows)
		}
		return err
	}
}

// IsServedBy is the condition that the status lists an origin's merged or in-place Service,
// and says that exactly these clusters get its traffic.
func IsServedBy(daemon *lab.TestDaemon, origin, service string, clusters ...string) func() error {
	return func() error {
		rows, err := Rows(daemon, origin)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(rows, func(s report.ServiceStatus) bool { return s.Name == service })
		if i < 0 {
			return fmt.Errorf("the status of %s doesn't list %s: %+v", origin, service, rows)
		}
		if got := Serving(rows[i]); !slices.Equal(got, slices.Sorted(slices.Values(clusters))) {
			return fmt.Errorf("the status has %s served by %v, want %v: %+v", service, got, clusters, rows[i])
		}
		return nil
	}
}

// Serving returns the sorted names of the clusters that get a Service's traffic.
func Serving(row report.ServiceStatus) (clusters []string) {
	for _, cluster := range row.Clusters {
		if cluster.Serving {
			clusters = append(clusters, cluster.Name)
		}
	}
	slices.Sort(clusters)
	return clusters
}
