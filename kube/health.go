package kube

import (
	"regexp"
	"sync"
	"time"

	"k8s.io/klog/v2"
)

// Health says whether what is cached of a source can be trusted. It sums up
// probes, one for each stream of changes. Add probes and callbacks before the
// streams start.
type Health struct {
	source    string
	onChange  []func()
	onListing []func()

	mu     sync.Mutex
	probes []*Probe
	state  HealthState
}

// HealthState is the health of a source at one moment.
type HealthState struct {
	// Loaded is true once everything was listed, and stays true.
	Loaded bool
	// Healthy is true while the source is loaded and its changes arrive.
	Healthy bool
	// Reason says why the source is not healthy.
	Reason string
	// Since is when Healthy last changed, or when the source was added.
	Since time.Time
}

const notLoaded = "not loaded yet"

// NewHealth returns the health of a source that is not loaded yet.
func NewHealth(source string) *Health {
	return &Health{source: source, state: HealthState{Reason: notLoaded, Since: time.Now()}}
}

// State returns the present health.
func (h *Health) State() HealthState {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state
}

// OnChange calls f whenever Loaded or Healthy has changed.
func (h *Health) OnChange(f func()) { h.onChange = append(h.onChange, f) }

// OnListing calls f before a full listing replaces what is cached.
func (h *Health) OnListing(f func()) { h.onListing = append(h.onListing, f) }

// Probe is the evidence from one stream of changes.
type Probe struct {
	health  *Health
	loaded  bool
	failure string
}

// NewProbe adds a probe that is not loaded yet.
func (h *Health) NewProbe() *Probe {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := &Probe{health: h}
	h.probes = append(h.probes, p)
	return p
}

// Listing announces that a full listing is about to replace what is cached.
func (p *Probe) Listing() {
	for _, f := range p.health.onListing {
		f()
	}
}

// Loaded records that the first listing is in the cache.
func (p *Probe) Loaded() { p.health.update(func() { p.loaded = true }) }

// Fail records that changes don't arrive.
func (p *Probe) Fail(err error) { p.health.update(func() { p.failure = Redact(err) }) }

// OK records that changes arrive.
func (p *Probe) OK() { p.health.update(func() { p.failure = "" }) }

func (h *Health) update(change func()) {
	h.mu.Lock()
	before := h.state
	change()
	h.state = h.sum()
	after := h.state
	h.mu.Unlock()

	wasFailing := !before.Healthy && before.Reason != notLoaded
	switch {
	case after.Healthy && !before.Healthy:
		klog.InfoS("Source is healthy", "source", h.source)
	case !after.Healthy && after.Reason != notLoaded && !wasFailing:
		klog.ErrorS(nil, "Source is unhealthy, so nothing that came from it is removed", "source", h.source, "reason", after.Reason)
	}
	if after.Loaded != before.Loaded || after.Healthy != before.Healthy {
		for _, f := range h.onChange {
			f()
		}
	}
}

func (h *Health) sum() HealthState {
	state := HealthState{Loaded: true, Since: h.state.Since}
	for _, p := range h.probes {
		state.Loaded = state.Loaded && p.loaded
		if state.Reason == "" {
			state.Reason = p.failure
		}
	}
	if state.Reason == "" && !state.Loaded {
		state.Reason = notLoaded
	}
	if state.Healthy = state.Reason == ""; state.Healthy != h.state.Healthy {
		state.Since = time.Now()
	}
	return state
}

var urlSecrets = regexp.MustCompile(`(://)(?:[^/@\s"]*@)?([^?\s"]*)(?:\?[^\s"]*)?`)

// Redact returns an error's text without the credentials and the query of any
// URL in it.
func Redact(err error) string { return RedactText(err.Error()) }

// RedactText is Redact for any text.
func RedactText(text string) string { return urlSecrets.ReplaceAllString(text, "$1$2") }
