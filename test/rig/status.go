package rig

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

// Rows returns what the status lists for an origin, such as "local/shop/web".
func Rows(daemon *lab.TestDaemon, origin string) ([]report.ServiceStatus, error) {
	status, err := Status(context.Background(), daemon.Daemon)
	return slices.DeleteFunc(status.Services, func(s report.ServiceStatus) bool { return s.Origin != origin }), err
}

// A RowCheck says what a row of the status lacks, or returns nil.
type RowCheck func(report.ServiceStatus) error

// HasRow is the condition that the status has a row for an origin, such as "east/shop/web", that
// is in a state and passes all the checks.
func HasRow(daemon *lab.TestDaemon, origin string, state plan.State, checks ...RowCheck) func() error {
	return func() error {
		rows, err := Rows(daemon, origin)
		if err != nil {
			return err
		}
		var failures []error
		for _, row := range rows {
			if row.State != state {
				continue
			}
			failure := checkRow(row, checks)
			if failure == nil {
				return nil
			}
			failures = append(failures, failure)
		}
		return fmt.Errorf("%s has no such row in the state %s: %v in %+v", origin, state, failures, rows)
	}
}

func checkRow(row report.ServiceStatus, checks []RowCheck) error {
	for _, check := range checks {
		if err := check(row); err != nil {
			return err
		}
	}
	return nil
}

// HasState is HasRow with [Says]. It also works with a released binary whose rows have no problems.
func HasState(daemon *lab.TestDaemon, origin string, state plan.State, texts ...string) func() error {
	return HasRow(daemon, origin, state, Says(texts...))
}

// Problem wants one problem that has the reason, and names all the values in its cause or its fix.
func Problem(reason string, values ...string) RowCheck {
	matches := func(p meta.Problem) bool { return p.Reason == reason && containsAll(p.Cause+"\n"+p.Fix, values) }
	return func(row report.ServiceStatus) error {
		if !slices.ContainsFunc(row.Problems, matches) {
			return fmt.Errorf("no problem %s names %q", reason, values)
		}
		return nil
	}
}

// Says wants the texts in a row's reason. It is for what has no field of its own, such as a note
// or the health of a source.
func Says(texts ...string) RowCheck {
	return func(row report.ServiceStatus) error {
		if !containsAll(row.Reason, texts) {
			return fmt.Errorf("the reason lacks one of %q", texts)
		}
		return nil
	}
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// Serves wants a cluster to get traffic.
func Serves(cluster string) RowCheck {
	return hasMember(cluster, "gets traffic", func(m plan.Member) bool { return m.Serving })
}

// IsSpare wants a cluster to be a member that gets no traffic.
func IsSpare(cluster string) RowCheck {
	return hasMember(cluster, "gets no traffic", func(m plan.Member) bool { return !m.Serving })
}

// Offers wants a cluster to have that many ready endpoints, whether or not they are in use.
func Offers(cluster string, ready int) RowCheck {
	return hasMember(cluster, fmt.Sprintf("has %d ready endpoints", ready), func(m plan.Member) bool {
		return m.ReadyEndpoints == ready
	})
}

func hasMember(cluster, what string, matches func(plan.Member) bool) RowCheck {
	return func(row report.ServiceStatus) error {
		if !slices.ContainsFunc(row.Clusters, func(m plan.Member) bool { return m.Name == cluster && matches(m) }) {
			return fmt.Errorf("%s is not a member that %s", cluster, what)
		}
		return nil
	}
}

// HasProblem is the condition that the status gives a problem's reason, such as "Forbidden",
// for any Service of an origin and in any state.
func HasProblem(daemon *lab.TestDaemon, origin, reason string) func() error {
	return func() error {
		rows, err := Rows(daemon, origin)
		hasReason := func(s report.ServiceStatus) bool { return Problem(reason)(s) == nil }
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
