package controller

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/metrics"
)

// Report is what there is to say about a key. The zero value says that all is well.
type Report struct {
	// State is set only where it doesn't follow from the problems.
	State    plan.State
	Problems []meta.Problem
	Note     string
	// failure is the error that the key is being retried for.
	failure string
}

// Board keeps the latest report on each key, for the status. A problem gives a
// log line, an Event and a count when it first appears, and not on each retry.
type Board struct {
	producer meta.Producer
	manager  *Manager

	mu      sync.Mutex
	reports map[plan.Key]Report
}

func (m *Manager) newBoard(producer meta.Producer) *Board {
	return &Board{producer: producer, manager: m, reports: map[plan.Key]Report{}}
}

// NewBoard returns a board for the work of a Pool, which the status includes.
// A Loop has its own.
func (m *Manager) NewBoard(producer meta.Producer) *Board {
	b := m.newBoard(producer)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.boards = append(m.boards, b)
	return b
}

// Post replaces the report on a key.
func (b *Board) Post(key plan.Key, report Report) {
	b.mu.Lock()
	known := b.reports[key].Problems
	if report.State == "" && len(report.Problems) == 0 && report.Note == "" && report.failure == "" {
		delete(b.reports, key)
	} else {
		b.reports[key] = report
	}
	b.mu.Unlock()

	for _, problem := range report.Problems {
		if !slices.Contains(known, problem) {
			b.announce(meta.Origin{Producer: b.producer, Key: key}, problem)
		}
	}
}

// fail adds to the report on a key. A reconcile that broke off can't tell which
// of the known problems are over.
func (b *Board) fail(key plan.Key, partial Report, err error) {
	b.mu.Lock()
	report := b.reports[key]
	b.mu.Unlock()
	for _, problem := range partial.Problems {
		if !slices.ContainsFunc(report.Problems, func(known meta.Problem) bool { return known.Reason == problem.Reason }) {
			report.Problems = append(slices.Clip(report.Problems), problem)
		}
	}
	report.failure = kube.Redact(err)
	b.Post(key, report)
}

func (b *Board) announce(origin meta.Origin, problem meta.Problem) {
	metrics.Problems.WithLabelValues(origin.Controller, origin.Source, problem.Reason).Inc()
	klog.InfoS("Found a problem", "controller", origin.Controller, "origin", origin.String(), "reason", problem.Reason, "message", problem.Message)
	about := problem.About
	if about.Name == "" {
		about = b.manager.events.subjectFor(origin)
		problem.Message = origin.String() + ": " + problem.Message
	}
	b.manager.Event(about, corev1.EventTypeWarning, problem.Reason, problem.Message)
}

func (b *Board) keys() []plan.Key { return slices.Collect(maps.Keys(b.snapshot())) }

func (b *Board) snapshot() map[plan.Key]Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.reports)
}
