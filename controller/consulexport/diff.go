package consulexport

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/svcbridge/svcbridge/kube"
)

type verb string

const (
	// add registers an instance with its checks.
	add verb = "register"
	// update changes an instance, and leaves its checks.
	update verb = "update"
	// setChecks is apart from update, so that a Pod's health reaches Consul even if Consul refuses
	// the new form of its instance.
	setChecks verb = "check"
	// hold is an update that marks an instance as held.
	hold   verb = "hold"
	remove verb = "deregister"
)

// change is a write to one instance that is made whole or not at all.
type change struct {
	verb verb
	// instance is the wanted state or, for remove, the present one.
	instance
	// surplus has the IDs of the checks that setChecks deletes.
	surplus []string
	// ifUnchanged makes remove fail if the instance was written after it was read.
	ifUnchanged bool
}

// applyTo returns what a change other than remove makes of an instance.
func (c change) applyTo(i instance) instance {
	if c.verb != setChecks {
		i.registration, i.namedPorts = c.registration, c.namedPorts
	}
	if c.verb == add || c.verb == setChecks {
		i.checks = c.checks
	}
	return i
}

// diff returns the changes that turn have into want. Removals come last, so that a service that
// replaces all its instances is never without one.
func diff(have, want map[string]instance) (changes []change) {
	for _, id := range slices.Sorted(maps.Keys(want)) {
		current, exists := have[id]
		next := want[id]
		if !exists {
			changes = append(changes, change{verb: add, instance: next})
			continue
		}
		if !current.registration.equal(next.registration) {
			c := change{verb: update, instance: next}
			if current.withoutHold().equal(next.registration) {
				c.namedPorts = current.namedPorts
			}
			changes = append(changes, c)
		}
		if !slices.Equal(current.checks, next.checks) {
			c := change{verb: setChecks, instance: next}
			for _, old := range current.checks {
				if !slices.ContainsFunc(next.checks, func(kept check) bool { return kept.CheckID == old.CheckID }) {
					c.surplus = append(c.surplus, old.CheckID)
				}
			}
			changes = append(changes, c)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(have)) {
		if _, kept := want[id]; !kept {
			changes = append(changes, change{verb: remove, instance: have[id]})
		}
	}
	return changes
}

// markHeld returns the changes that record the start of a hold, so that it outlasts a restart and
// `prune` can find it.
func markHeld(have map[string]instance, since time.Time) (changes []change) {
	for _, id := range slices.Sorted(maps.Keys(have)) {
		if _, held := have[id].heldSince(); !held {
			c := change{verb: hold, instance: have[id]}
			c.Meta = map[string]string{}
			maps.Copy(c.Meta, have[id].Meta)
			c.Meta[metaHeldSince] = since.UTC().Format(time.RFC3339)
			changes = append(changes, c)
		}
	}
	return changes
}

// summarize names, for each verb in use, some of the instances that it applies to.
func summarize(changes []change) map[verb]string {
	addresses := map[verb][]string{}
	for _, c := range changes {
		addresses[c.verb] = append(addresses[c.verb], c.endpoint())
	}
	summary := map[verb]string{}
	for v, list := range addresses {
		summary[v] = kube.Sample(list)
	}
	return summary
}

// describe says in words what changes would do, for `verify`.
func describe(service string, changes []change) (texts []string) {
	formats := map[verb]string{
		add:       "Consul's %s lacks %s",
		update:    "Consul's %s has other tags, meta, weights or another address for %s",
		setChecks: "Consul's %s has the wrong check for %s",
		remove:    "Consul's %s should not have %s",
	}
	summary := summarize(changes)
	for _, v := range slices.Sorted(maps.Keys(summary)) {
		texts = append(texts, fmt.Sprintf(formats[v], service, summary[v]))
	}
	return texts
}
