package expose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/expose/definition"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file plans the first step: from a namespace's annotations to its ConfigMap.

const (
	reasonDisagreement = "Disagreement"
	reasonFull         = "ConfigMapFull"

	maxSize = corev1.MaxSecretSize // ConfigMaps have the same limit
	// maxSizeForNew leaves existing entries room to grow.
	maxSizeForNew = maxSize - 64<<10
)

// draftInput is what is cached about one namespace.
type draftInput struct {
	// configMap has only a name if there is none.
	configMap *corev1.ConfigMap
	annotated []*object
	object    objectLookup
	service   serviceLookup
	// served returns the definitions that an object's Services were made from.
	served func(*object) []definition.Definition
	// confirmed holds the addresses whose derived entries may be removed.
	confirmed sets.Set[string]
}

// draft is a ConfigMap's data as it should be.
type draft struct {
	data map[string]string
	// unconfirmed are the entries that nothing asks for, and are still in data.
	unconfirmed map[string]definition.Definition
	problems    []meta.Problem

	in   draftInput
	size int
	// derived are the present entries that are ours to write.
	derived map[string]definition.Definition
}

// group is the objects that share an address, oldest first, and their definition.
type group struct {
	definition.Definition
	members []*object
}

func newDraft(in draftInput) *draft {
	d := &draft{in: in, data: map[string]string{}, unconfirmed: map[string]definition.Definition{}, derived: map[string]definition.Definition{}}
	maps.Copy(d.data, in.configMap.Data)
	for key, value := range in.configMap.BinaryData {
		d.size += len(key) + len(value)
	}
	for key, text := range d.data {
		d.size += len(key) + len(text)
	}
	for _, key := range slices.Sorted(maps.Keys(d.data)) {
		d.read(key)
	}
	groups := d.merge()
	d.removeUnwanted(groups)
	// Existing entries get the room first.
	for _, existing := range []bool{true, false} {
		for _, g := range groups {
			if _, exists := d.derived[g.Address]; exists == existing {
				d.write(g, exists)
			}
		}
	}
	return d
}

func (d *draft) key(name string) plan.Key {
	return plan.Key{Namespace: d.in.configMap.Namespace, Name: name}
}

// read notes a derived entry, and keeps a hand-written one's size up to date.
func (d *draft) read(key string) {
	switch def, err := definition.Decode(d.data[key]); {
	case err != nil:
	case def.Origin == definition.OriginAnnotation:
		d.derived[key] = def
	case def.Origin == definition.OriginHand && def.Headless != nil && def.Check(d.key(key)) == nil:
		var size int32
		if set := d.in.object(kindStatefulSet, d.key(def.Headless.Name)); set != nil {
			size = set.replicas
		}
		if size != def.Headless.Size {
			d.put(key, definition.Resize(d.data[key], size), maxSize)
		}
	}
}

// merge returns the wanted definitions, by the age of their oldest object.
func (d *draft) merge() []*group {
	var groups []*group
	byAddress := map[string]*group{}
	for _, o := range slices.SortedFunc(slices.Values(d.in.annotated), byAge) {
		claim, ok := d.claimOf(o)
		switch g := byAddress[claim.Address]; {
		case !ok:
		case d.isTaken(claim.Address):
			d.report(o, meta.ReasonNameConflict, "the ConfigMap %s has an entry %q that doesn't come from an annotation; remove it, or set %s to another address",
				d.in.configMap.Name, claim.Address, o.dialect.address)
		case g == nil:
			byAddress[claim.Address] = &group{claim, []*object{o}}
			groups = append(groups, byAddress[claim.Address])
		case terms(g.Definition) != terms(claim):
			d.report(o, reasonDisagreement, "left out of %q, as it asks for %s and the older %s %s for %s; make them agree, or set %s to another address",
				claim.Address, terms(claim), g.members[0].ref.Kind, g.members[0].ref.Name, terms(g.Definition), o.dialect.address)
		default:
			g.Targets, g.members = append(g.Targets, claim.Targets...), append(g.members, o)
		}
	}
	return groups
}

func byAge(a, b *object) int {
	return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.ref.Name, b.ref.Name), cmp.Compare(a.ref.Kind, b.ref.Kind))
}

// terms is what the objects on one address must agree on.
func terms(d definition.Definition) string {
	text := fmt.Sprint(d.Protocol, " ", slices.Sorted(slices.Values(d.Ports)))
	if d.Headless != nil {
		return "headless " + text
	}
	return text
}

func (d *draft) isTaken(address string) bool {
	_, text := d.data[address]
	_, binary := d.in.configMap.BinaryData[address]
	_, ours := d.derived[address]
	return binary || text && !ours
}

// claimOf returns what an object asks for or, if that is invalid, what it had.
func (d *draft) claimOf(o *object) (definition.Definition, bool) {
	claim, err := o.claim(d.in.service)
	if err == nil {
		return claim, true
	}
	claim, found := d.lastGood(o)
	outcome := "not exposed"
	if found {
		outcome = "the last good definition stays"
	}
	d.report(o, plan.ReasonInvalid, "%s: %v", outcome, err)
	return claim, found
}

// lastGood finds an object's part of an entry, also of one that was deleted.
func (d *draft) lastGood(o *object) (definition.Definition, bool) {
	var known []definition.Definition
	for _, def := range d.derived {
		if targetOf(def, o) >= 0 {
			known = append(known, def)
		}
	}
	slices.SortFunc(known, func(a, b definition.Definition) int { return cmp.Compare(a.Address, b.Address) })
	for _, def := range d.in.served(o) {
		if _, exists := d.data[def.Address]; !exists {
			known = append(known, def)
		}
	}
	for _, def := range known {
		if i := targetOf(def, o); i >= 0 && def.Check(d.key(def.Address)) == nil {
			t := def.Targets[i]
			t.Kind = o.ref.Kind
			def.Targets = []definition.Target{t}
			if def.Headless != nil {
				def.Headless = &definition.Headless{Name: o.ref.Name, Size: o.replicas, PortMap: t.PortMap}
			}
			return def, true
		}
	}
	return definition.Definition{}, false
}

// targetOf returns the index of an object's target, or -1. Skupper wrote no kinds.
func targetOf(d definition.Definition, o *object) int {
	return slices.IndexFunc(d.Targets, func(t definition.Target) bool { return t.Name == o.ref.Name && (t.Kind == o.ref.Kind || t.Kind == "") })
}

func (d *draft) removeUnwanted(groups []*group) {
	maps.Copy(d.unconfirmed, d.derived)
	for _, g := range groups {
		delete(d.unconfirmed, g.Address)
	}
	for address := range d.unconfirmed {
		if d.in.confirmed.Has(address) {
			d.size -= len(address) + len(d.data[address])
			delete(d.data, address)
			delete(d.unconfirmed, address)
		}
	}
}

func (d *draft) write(g *group, exists bool) {
	limit, outcome := maxSizeForNew, "is not added"
	if exists {
		limit, outcome = maxSize, "stays as it was"
	}
	if !d.put(g.Address, g.Encode(), limit) {
		for _, o := range g.members {
			d.report(o, reasonFull, "the entry %q %s, as the ConfigMap %s is near its limit of 1 MiB; remove entries, or use another namespace",
				g.Address, outcome, d.in.configMap.Name)
		}
	}
}

// put sets an entry, unless that would grow the data beyond limit.
func (d *draft) put(key, text string, limit int) bool {
	old, exists := d.data[key]
	growth := len(text) - len(old)
	if !exists {
		growth += len(key)
	}
	if growth > 0 && d.size+growth > limit {
		return false
	}
	d.data[key], d.size = text, d.size+growth
	return true
}

func (d *draft) report(o *object, reason, format string, args ...any) {
	d.problems = append(d.problems, meta.Problemf(reason, format, args...).On(o.ref))
}
