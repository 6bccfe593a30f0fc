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

// This file is the definer's planner. It turns a namespace's annotations into the ConfigMap's
// data.

const (
	reasonDisagreement = "Disagreement"
	reasonFull         = "ConfigMapFull"

	maxSize = corev1.MaxSecretSize // ConfigMaps have the same limit
	// maxSizeForNew is the limit for adding entries. It leaves existing entries room to grow.
	maxSizeForNew = maxSize - 64<<10
)

// draftInput is what is cached about one namespace.
type draftInput struct {
	// configMap has only a name if the namespace has no ConfigMap.
	configMap *corev1.ConfigMap
	annotated []*object
	object    objectLookup
	service   serviceLookup
	// storedDefinitions returns the definitions that are stored on the Services made for an
	// object.
	storedDefinitions func(*object) []definition.Definition
	// confirmed holds the addresses whose derived entries may be removed.
	confirmed sets.Set[string]
}

// draft is a ConfigMap's data as it should be.
type draft struct {
	data map[string]string
	// unconfirmed holds the derived entries that no object asks for any more. They stay in data
	// until their removal is confirmed.
	unconfirmed map[string]definition.Definition
	problems    []meta.Problem

	in   draftInput
	size int
	// derived holds the ConfigMap's present entries that came from annotations.
	derived map[string]definition.Definition
}

// group holds the objects that share an address, oldest first, and their merged definition.
type group struct {
	definition.Definition
	members []*object
}

func newDraft(in draftInput) *draft {
	d := &draft{
		in: in, data: map[string]string{}, unconfirmed: map[string]definition.Definition{},
		derived: map[string]definition.Definition{},
	}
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
	// Write the existing entries first, so that a nearly full ConfigMap refuses only new ones.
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

// read records an entry that came from an annotation. In a hand-written headless entry, it updates
// the size to the StatefulSet's replicas.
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

// merge groups the annotated objects by address. The groups are sorted by the age of their oldest
// object.
func (d *draft) merge() []*group {
	var groups []*group
	byAddress := map[string]*group{}
	for _, o := range slices.SortedFunc(slices.Values(d.in.annotated), byAge) {
		def, ok := d.definitionOf(o)
		switch g := byAddress[def.Address]; {
		case !ok:
		case d.isTaken(def.Address):
			d.report(o,
				meta.Problemf(meta.ReasonNameConflict,
					"the ConfigMap %s has an entry %q that doesn't come from an annotation",
					d.in.configMap.Name, def.Address).
					WithFix("remove it, or set %s to another address", o.keys.address))
		case g == nil:
			byAddress[def.Address] = &group{def, []*object{o}}
			groups = append(groups, byAddress[def.Address])
		case sharedSpec(g.Definition) != sharedSpec(def):
			d.report(o,
				meta.Problemf(reasonDisagreement, "left out of %q, as it asks for %s and the older %s %s for %s",
					def.Address, sharedSpec(def), g.members[0].ref.Kind, g.members[0].ref.Name,
					sharedSpec(g.Definition)).
					WithFix("make them agree, or set %s to another address", o.keys.address))
		default:
			g.TLS = cmp.Or(g.TLS, def.TLS)
			g.Targets, g.members = append(g.Targets, def.Targets...), append(g.members, o)
		}
	}
	return groups
}

func byAge(a, b *object) int {
	return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.ref.Name, b.ref.Name),
		cmp.Compare(a.ref.Kind, b.ref.Kind))
}

// sharedSpec describes the fields on which all objects with one address must agree.
func sharedSpec(d definition.Definition) string {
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

// definitionOf returns the definition that an object asks for. If its annotations are invalid, it
// reports that and returns the object's last good definition, if there is one.
func (d *draft) definitionOf(o *object) (definition.Definition, bool) {
	def, err := o.toDefinition(d.in.service)
	if err == nil {
		return def, true
	}
	def, found := d.lastGood(o)
	outcome := "not exposed"
	if found {
		outcome = "the last good definition stays"
	}
	d.report(o, meta.ProblemOf(meta.ReasonInvalid, err).Prefixf("%s", outcome))
	return def, found
}

// lastGood returns the object's part of an existing entry. If the entry was deleted, it uses the
// copy that is stored on the Service.
func (d *draft) lastGood(o *object) (definition.Definition, bool) {
	var known []definition.Definition
	for _, def := range d.derived {
		if targetOf(def, o) >= 0 {
			known = append(known, def)
		}
	}
	slices.SortFunc(known, func(a, b definition.Definition) int { return cmp.Compare(a.Address, b.Address) })
	for _, def := range d.in.storedDefinitions(o) {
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

// targetOf returns the index of an object's target, or -1. A target that Skupper wrote has no
// kind, and matches by name alone.
func targetOf(d definition.Definition, o *object) int {
	return slices.IndexFunc(d.Targets, func(t definition.Target) bool {
		return t.Name == o.ref.Name && (t.Kind == o.ref.Kind || t.Kind == "")
	})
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
	// Skupper has no annotation for this field, so the entry is the only place that holds it.
	if g.members[0].keys == skupperKeys {
		g.PublishNotReadyAddresses = d.derived[g.Address].PublishNotReadyAddresses
	}
	if !d.put(g.Address, g.Encode(), limit) {
		for _, o := range g.members {
			d.report(o,
				meta.Problemf(reasonFull, "the entry %q %s, as the ConfigMap %s is near its limit of 1 MiB",
					g.Address, outcome, d.in.configMap.Name).
					WithFix("remove entries, or use another namespace"))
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

func (d *draft) report(o *object, problem meta.Problem) {
	d.problems = append(d.problems, problem.On(o.ref))
}
