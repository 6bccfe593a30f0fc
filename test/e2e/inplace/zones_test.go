package inplace

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/test/lab"
)

// hasHints is the condition that a Service's hints are exactly these, which read like "10.1.0.1>a".
func (s *site) hasHints(name string, want ...string) func() error {
	return func() error {
		var got []string
		all, err := s.home.Cluster.Slices(s.t.Context(), s.ns, name)
		for _, slice := range all {
			for _, e := range slice.Endpoints {
				if e.Hints == nil {
					continue
				}
				for _, zone := range e.Hints.ForZones {
					got = append(got, e.Addresses[0]+">"+zone.Name)
				}
			}
		}
		slices.Sort(got)
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("%s has the hints %q, want %q", name, got, want)
		}
		return err
	}
}

func TestZoneHintsStayWhileTheNodesAreUnknown(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]lab.Interceptor{
		"late":      lab.Stall(http.MethodGet, "/nodes"),
		"forbidden": lab.Deny(http.MethodGet, "/nodes"),
	} {
		t.Run(name, func(t *testing.T) {
			s := sharedSite(t)
			// No other test on the shared clusters looks at the Nodes.
			s.home.AddNode(lab.Node("in-a", "a", "", ""))
			web := s.away.CreateService(s.ns, "web", exported, global, func(svc *corev1.Service) {
				svc.Spec.TrafficDistribution = new(corev1.ServiceTrafficDistributionPreferClose)
			})
			slice := lab.Slice(web, "web", "10.1.0.1", "10.1.0.2")
			slice.Endpoints[0].Zone, slice.Endpoints[1].Zone = new("a"), new("b")
			s.away.PutSlice(slice)
			hinted := func() error {
				want := []string{"10.1.0.1>a", "10.1.0.2>b"}
				return errors.Join(s.hasHints("web-east", want...)(), s.hasHints("web-global", want...)())
			}
			s.start("--zone-hints")
			lab.Eventually(t, hinted)
			s.daemon.Stop()

			link := s.home.NewLink(s.Account)
			link.Intercept(fault)
			// This mirror needs no hints, and shows that the next daemon has begun to write.
			s.serve(s.away, "plain", "10.1.0.9", exported)
			flags := slices.Concat(s.args, []string{"--leader-elect=false", "--zone-hints"})
			flags = append(flags, "--kubeconfig="+link.Kubeconfig)
			lab.LaunchDaemon(t, lab.DaemonOptions{Args: s.Args(flags...)})
			s.expect("plain-east", "10.1.0.9")
			lab.Consistently(t, time.Second, hinted)
		})
	}
}
