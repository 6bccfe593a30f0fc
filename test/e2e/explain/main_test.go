// Package explain tests `svcbridge explain` on two real control planes.
package explain

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/cli/explain"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var clusters []*lab.Cluster

func TestMain(m *testing.M) {
	rig.Main(m, func(started []*lab.Cluster) { clusters = started },
		lab.ClusterOptions{Name: "west"}, lab.ClusterOptions{Name: "east", Controllers: lab.ServiceControllers})
}

var (
	exported = lab.WithLabel("svcbridge.io/export", "true")
	global   = lab.WithLabel("svcbridge.io/global", "true")
)

// site is a namespace in both clusters, a team that may view only that, and an installation in west.
type site struct {
	*rig.Installation
	t          *testing.T
	west, east *lab.TestCluster
	ns         string
	// team and admin are kubeconfigs with the contexts west and east.
	team, admin  string
	teamAccounts map[*lab.TestCluster]*lab.Account
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{
		t: t, west: clusters[0].For(t), east: clusters[1].For(t), teamAccounts: map[*lab.TestCluster]*lab.Account{},
	}
	s.Installation, s.ns = rig.New(t, s.west, "clusterset", "expose", "consul-export"), lab.NewNamespace(s.west, s.east)
	for _, c := range []*lab.TestCluster{s.west, s.east} {
		s.teamAccounts[c] = c.NewAccount(rig.Namespace)
		// These are the rules of the role view, which only a controller would fill.
		c.Grant(s.teamAccounts[c], s.ns, "system:aggregate-to-view")
	}
	s.team = s.kubeconfig(s.teamAccounts[s.west].Kubeconfig, s.teamAccounts[s.east].Kubeconfig)
	s.admin = s.kubeconfig(s.west.Kubeconfig, s.east.Kubeconfig)
	return s
}

func (s *site) kubeconfig(west, east string) string {
	return rig.MergeKubeconfigs(s.t, "", west, east)
}

// web makes the Service web with one ready, hand-written endpoint.
func (s *site) web(c *lab.TestCluster, edits ...lab.ServiceEdit) *corev1.Service {
	svc := c.CreateService(s.ns, "web", edits...)
	c.SetAddresses(svc, map[*lab.TestCluster]string{s.west: "10.1.0.1", s.east: "10.2.0.1"}[c])
	return svc
}

func (s *site) start(args ...string) *lab.TestDaemon {
	return s.Start(append([]string{"--watch-namespace=" + s.ns}, args...)...)
}

// startLinked runs a daemon that reads east.
func (s *site) startLinked(args ...string) *lab.TestDaemon {
	return s.start(append([]string{"--cluster-name=west", "--remote-kubeconfig=east=" + rig.Reader(s.east).Kubeconfig},
		args...)...)
}

func (s *site) run(kubeconfig, name string, args ...string) lab.Result {
	return lab.Svcbridge(s.t,
		append([]string{"explain", s.ns + "/" + name, "--kubeconfig=" + kubeconfig, "--instance=" + s.Name},
			args...)...)
}

const fromEast, onlyWest = "--contexts=east,west", "--contexts=west"

// expect waits until the report has a result, and a step with all the texts. If the result is broken,
// that must be the only broken step and the last of its route, and have a fix.
func (s *site) expect(kubeconfig, name string, args []string, want explain.Result, texts ...string) {
	s.t.Helper()
	lab.Eventually(s.t, func() error {
		result := s.run(kubeconfig, name, append(args, "-o=json")...)
		var report explain.Report
		if json.Unmarshal([]byte(result.Stdout), &report) != nil || report.Result != want ||
			(result.Code == 3) != (want == explain.Broken) {
			return fmt.Errorf("want %s, got exit code %d:\n%s%s", want, result.Code, describe(report), result.Stderr)
		}
		candidates := report.Steps
		if want == explain.Broken {
			candidates = slices.DeleteFunc(slices.Clone(candidates), func(step explain.Step) bool {
				return step.Result != explain.Broken
			})
			after := report.Steps[slices.Index(report.Steps, candidates[0])+1:]
			if len(candidates) > 1 || candidates[0].Fix == "" ||
				len(after) > 0 && after[0].Controller == candidates[0].Controller {
				return fmt.Errorf("want one broken step that has a fix and ends its route:\n%s", describe(report))
			}
		}
		if !slices.ContainsFunc(candidates, func(step explain.Step) bool {
			return !slices.ContainsFunc(texts, func(text string) bool {
				return !strings.Contains(fmt.Sprint(step), text)
			})
		}) {
			return fmt.Errorf("no such step has %q:\n%s", texts, describe(report))
		}
		return nil
	})
}

func describe(report explain.Report) string {
	var text strings.Builder
	_ = report.Print(&text)
	return text.String()
}

func flags(args ...string) []string { return args }
