package expose

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/expose/definition"
)

func lookupIn(objects []*object) objectLookup {
	return func(kind string, name plan.Key) *object {
		if i := slices.IndexFunc(objects, func(o *object) bool {
			return o.ref.Kind == kind && o.ref.Name == name.Name
		}); i >= 0 {
			return objects[i]
		}
		return nil
	}
}

// inputOf lets every entry be removed.
func inputOf(data map[string]string, objects ...*object) draftInput {
	return draftInput{
		configMap: &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "services"}, Data: data,
		},
		annotated:         slices.DeleteFunc(slices.Clone(objects), func(o *object) bool { return !o.isAnnotated() }),
		object:            lookupIn(objects),
		service:           someServices,
		storedDefinitions: func(*object) []definition.Definition { return nil },
		confirmed:         sets.KeySet(data),
	}
}

func (d *draft) summary() string {
	var words []string
	for _, address := range slices.Sorted(maps.Keys(d.data)) {
		word := address + "=kept"
		if def, _ := definition.Decode(d.data[address]); def.Origin == definition.OriginAnnotation {
			word = fmt.Sprint(address, "=", def.Ports)
			for _, t := range def.Targets {
				word += "+" + t.Name
			}
		}
		words = append(words, word)
	}
	for _, problem := range d.problems {
		words = append(words, problem.About.Name+":"+problem.Reason)
	}
	return strings.Join(words, " ")
}

func TestDraft(t *testing.T) {
	type data = map[string]string
	deployment := func(name, annotations string) *object { return annotated(kindDeployment, name, annotations) }
	younger := func(o *object) *object {
		o.created = o.created.Add(time.Second)
		return o
	}
	unconfirmed := inputOf(data{"web": newForm})
	unconfirmed.confirmed = nil
	lost := inputOf(nil, deployment("web", "expose=oops"))
	lost.storedDefinitions = func(*object) []definition.Definition {
		return []definition.Definition{newEntry(key("web"), newForm).Definition}
	}
	padded := func(room int) data { return data{"web": newForm, "pad": strings.Repeat("x", maxSize-room)} }

	for name, test := range map[string]struct {
		in   draftInput
		want string
	}{
		"shared address": {
			inputOf(nil, deployment("a", "expose=tcp;address=x;port=1,2"),
				deployment("b", "expose=tcp;address=x;port=2:9,1")), "x=[1 2]+a+b",
		},
		"ports disagree": {
			inputOf(nil, younger(deployment("a", "expose=tcp;address=x;port=1")),
				deployment("b", "expose=tcp;address=x;port=2")), "x=[2]+b a:Disagreement",
		},
		"protocols disagree": {
			inputOf(nil, deployment("a", "expose=tcp;address=x;port=1"),
				deployment("b", "expose=http;address=x;port=1")), "x=[1]+a b:Disagreement",
		},
		"address moves": {
			inputOf(data{"web": oldForm}, deployment("web", "expose=tcp;address=x;port=1")), "x=[1]+web",
		},
		"object gone": {inputOf(data{"web": newForm}), ""},
		"unconfirmed": {unconfirmed, "web=[80]+web"},
		"last good stays": {
			inputOf(data{"web": oldForm}, deployment("web", "expose=http;address=Bad")), "web=[80]+web web:Invalid",
		},
		"last good restored": {lost, "web=[80]+web web:Invalid"},
		"never good": {
			inputOf(nil, deployment("a", "expose=oops"), deployment("b", "expose=tcp;port=1")), "b=[1]+b a:Invalid",
		},
		"hand-written": {inputOf(data{"a": "{}"}, deployment("a", "expose=tcp")), "a=kept a:NameConflict"},
		"another site's": {
			inputOf(data{"a": `{"origin":"f00"}`}, deployment("a", "expose=tcp")), "a=kept a:NameConflict",
		},
		"unparsable": {
			inputOf(data{"a": `{"origin":"annotation"`}, deployment("a", "expose=tcp")), "a=kept a:NameConflict",
		},
		"nearly full": {
			inputOf(padded(1000), deployment("a", "expose=tcp"), deployment("web", "expose=tcp;port=1,2")),
			"pad=kept web=[1 2]+web a:ConfigMapFull",
		},
		"full": {
			inputOf(padded(len(newForm)+6), deployment("web", "expose=tcp;port=1,2")),
			"pad=kept web=[80]+web web:ConfigMapFull",
		},
	} {
		if got := newDraft(test.in).summary(); got != test.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, test.want)
		}
	}
}

func TestHandWrittenSizeFollows(t *testing.T) {
	const text = `{"address": "db", "protocol":"tcp","port":5432,"headless":{"name":"pg","size":2,"cpu":"1"},` +
		`"big":12345678901234567890}`
	set := annotated(kindStatefulSet, "pg", "")
	set.keys = nil
	if got := newDraft(inputOf(map[string]string{"db": text}, set)).data["db"]; got != text {
		t.Errorf("the size was right, yet the entry became %s", got)
	}
	want := strings.Replace(text, `"size":2`, `"size":0`, 1)
	if got := newDraft(inputOf(map[string]string{"db": text})).data["db"]; got != want {
		t.Errorf("without the StatefulSet:\ngot  %s\nwant %s", got, want)
	}
}

// Through any history of annotations, a draft is settled at once, doesn't depend
// on the order of the cache, and leaves other people's entries alone.
func TestDraftsSettle(t *testing.T) {
	annotations := rapid.StringMatching(
		`expose=(tcp|tcp|http|bad)(;address=(x|y|hand|Bad))?(;port=(1|1:web|1,2|2,1|0))?(;headless=true)?`)
	rapid.Check(t, func(t *rapid.T) {
		others := map[string]string{
			"hand": ` {"address": "hand"}`, "junk": "}", "far": `{"origin":"f00","headless":{"name":"a","size":9}}`,
		}
		data := maps.Clone(others)
		for range 4 {
			var objects []*object
			for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c", "x"}), rapid.ID).
				Draw(t, "names") {
				objects = append(objects,
					annotated(rapid.SampledFrom([]string{kindStatefulSet, kindService}).Draw(t, "kind"), name,
						annotations.Draw(t, name)))
			}
			data = newDraft(inputOf(data, objects...)).data
			slices.Reverse(objects)
			if diff := cmp.Diff(data, newDraft(inputOf(data, objects...)).data); diff != "" {
				t.Fatalf("a second draft differs: %s", diff)
			}
			for address, text := range data {
				if want, foreign := others[address]; foreign && text != want ||
					!foreign && newEntry(key(address), text).err != nil {
					t.Fatalf("%s became %s", address, text)
				}
			}
			if !sets.KeySet(data).IsSuperset(sets.KeySet(others)) {
				t.Fatalf("an entry was lost: %v", data)
			}
		}
		if diff := cmp.Diff(others, newDraft(inputOf(data)).data); diff != "" {
			t.Fatalf("without annotations: %s", diff)
		}
	})
}
