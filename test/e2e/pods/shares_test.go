package pods

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const (
	// sampleSize allows 6.1% to 14.4% for a share of 10%, and 43% to 57% for one of 50%.
	sampleSize = 1500
	// roundSize requests miss one of ten endpoints with a chance below 1e-8.
	roundSize = 200
	// falseAlarm bounds the chance that a correct share fails a comparison.
	falseAlarm = 1e-6
)

// isPlausible reports whether that many hits can come from requests that each hit with the chance share.
// By Chernoff's bound, a count this far out on one side has a chance of at most exp(-surprise).
func isPlausible(hits, requests int, share float64) bool {
	term := func(count int, chance float64) float64 {
		if count == 0 {
			return 0
		}
		return float64(count) * math.Log(float64(count)/(float64(requests)*chance))
	}
	surprise := term(hits, share) + term(requests-hits, 1-share)
	return surprise <= math.Log(2/falseAlarm)
}

func TestPlausibleShares(t *testing.T) {
	for _, c := range []struct {
		share       float64
		least, most int
	}{{0, 0, 0}, {0.05, 35, 124}, {0.1, 92, 216}, {0.5, 646, 854}, {1, sampleSize, sampleSize}} {
		for hits := range sampleSize + 1 {
			if got := isPlausible(hits, sampleSize, c.share); got != (c.least <= hits && hits <= c.most) {
				t.Errorf("for %d hits and the share %v, isPlausible is %t", hits, c.share, got)
			}
		}
	}
}

// A split is a Service of west under continuous requests. Its servers answer with their addresses.
type split struct {
	t       *testing.T
	fleet   rig.Fleet
	west    *lab.FleetCluster
	service string
	client  *lab.PodClient
	// unchecked is the start of the requests that takeRequests has not returned.
	unchecked time.Time
}

// shares has the percentage of each backend.
type shares map[string]float64

// startSplit returns when all ready endpoints of the Service answer.
func startSplit(t *testing.T, f rig.Fleet, service string) *split {
	t.Helper()
	s := &split{t: t, fleet: f, west: f.Cluster("west"), service: service}
	s.client = lab.Must(s.west.StartBusyClient(t.Context(), shop, service))(t)
	s.awaitKubeProxy()
	s.unchecked = time.Now()
	return s
}

func (s *split) annotate(backends string) {
	s.t.Helper()
	s.west.For(s.t).EditService(shop, s.service, lab.WithAnnotation("svcbridge.io/backends", backends))
}

func (s *split) addressesOf(service string) []string {
	s.t.Helper()
	return lab.Must(s.west.ReadyAddresses(s.t.Context(), shop, service))(s.t)
}

// awaitKubeProxy returns when the Service's ready endpoints, and no others, answer a round of requests.
func (s *split) awaitKubeProxy() {
	s.t.Helper()
	lab.Eventually(s.t, func() error {
		listed := s.addressesOf(s.service)
		round := lab.Must(s.client.Next(s.t.Context(), roundSize))(s.t)
		if answered := slices.Sorted(maps.Keys(round.Answers())); !slices.Equal(answered, listed) {
			return fmt.Errorf("%s lists %v, and is answered by %v", s.service, listed, answered)
		}
		return round.Err()
	})
}

// awaitRow returns the Service's row of the status, once that passes a check.
func (s *split) awaitRow(check rig.RowCheck) (row report.ServiceStatus) {
	s.t.Helper()
	lab.Eventually(s.t, func() error {
		status, err := s.fleet.Status(s.t.Context(), "west")
		if err != nil {
			return err
		}
		i := slices.IndexFunc(status.Services, func(row report.ServiceStatus) bool { return row.Origin == s.origin() })
		if i < 0 {
			return fmt.Errorf("the status lacks %s: %+v", s.origin(), status.Services)
		}
		row = status.Services[i]
		if err := check(row); err != nil {
			return fmt.Errorf("%w: %+v", err, row)
		}
		return nil
	})
	return row
}

func (s *split) origin() string { return "local/" + shop + "/" + s.service }

// reach waits until the status and the metric report these shares with no problem, and kube-proxy has followed.
func (s *split) reach(want shares) report.ServiceStatus {
	s.t.Helper()
	row := s.awaitRow(func(row report.ServiceStatus) error {
		reached := shares{}
		for _, backend := range row.Backends {
			reached[backend.Name] = 100 * backend.ReachedShare
		}
		if !maps.Equal(reached, want) || len(row.Problems) > 0 {
			return fmt.Errorf("want the shares %v and no problem", want)
		}
		metrics, err := s.fleet.Metrics(s.t.Context(), "west")
		for _, backend := range row.Backends {
			err = errors.Join(err, metrics.Check(backend.ReachedShare, "svcbridge_backend_reached_share",
				"origin="+s.origin(), "backend="+backend.Name))
		}
		return err
	})
	s.awaitKubeProxy()
	return row
}

// measure is reach, and then compares one sample of requests with the status. A sample is never repeated.
func (s *split) measure(want shares) {
	s.t.Helper()
	row, size := s.reach(want), sampleSize
	if slices.Contains(slices.Collect(maps.Values(want)), 100) {
		size = roundSize // One stray request fails such a step, so it needs no statistics.
	}
	sample := lab.Must(s.client.Next(s.t.Context(), size))(s.t)
	for _, backend := range row.Backends {
		if used := s.expectShare(sample, backend.Name, backend.ReachedShare); used != backend.UsedEndpoints {
			s.t.Errorf("%d endpoints have answered, and the status has %+v", used, backend)
		}
	}
}

// expectShare checks a backend's part of a sample, and returns how many of its endpoints have answered.
func (s *split) expectShare(sample lab.PodRequests, backend string, share float64) (used int) {
	s.t.Helper()
	hits, answers := 0, sample.Answers()
	for _, address := range s.addressesOf(backend) {
		hits += answers[address]
		used += min(answers[address], 1)
	}
	s.t.Logf("%s should get %.0f%%, and has answered %d of %d requests (%.1f%%) on %d endpoints",
		backend, 100*share, hits, len(sample), 100*float64(hits)/float64(len(sample)), used)
	if !isPlausible(hits, len(sample), share) {
		s.t.Errorf("that is not the share of %s", backend)
	}
	return used
}

// takeRequests returns those since its last call.
func (s *split) takeRequests() lab.PodRequests {
	s.t.Helper()
	from := s.unchecked
	s.unchecked = time.Now()
	return lab.Must(s.client.Since(s.t.Context(), from))(s.t)
}

func (s *split) expectNoFailure(during string) {
	s.t.Helper()
	requests := s.takeRequests()
	s.t.Logf("%s: %v", during, requests)
	if err := requests.Err(); err != nil {
		s.t.Errorf("%s: %v", during, err)
	}
}

// lastUse returns how long after a time the last request was started that failed, or that a backend answered.
func (s *split) lastUse(backend string, since time.Time) (after time.Duration) {
	s.t.Helper()
	addresses := s.addressesOf(backend)
	for _, request := range lab.Must(s.client.Since(s.t.Context(), since))(s.t) {
		if request.Failure != "" || slices.Contains(addresses, request.Answer) {
			after = request.Started.Sub(since)
		}
	}
	return after.Round(10 * time.Millisecond)
}
