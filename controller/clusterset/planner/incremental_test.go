package planner

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// drawPart returns a slice like a cluster's first one. Part 0 is large enough for an incremental update.
func drawPart(t *rapid.T, cluster string, like *discoveryv1.EndpointSlice, part int) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{ObjectMeta: like.ObjectMeta, AddressType: like.AddressType, Ports: like.Ports}
	slice.Name = fmt.Sprint("part-", part)
	if rapid.IntRange(0, 9).Draw(t, "fewer ports") == 9 {
		slice.Ports = slice.Ports[:1]
	}
	ready := rapid.SampledFrom([]int{3, 4, 500, 1, 0}).Draw(t, "ready")
	first := rapid.IntRange(0, 1).Draw(t, "first")
	count := 4
	if part == 0 {
		count = 500
	}
	for i := range count {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses:  []string{fmt.Sprintf("10.%d.%d.%d", cluster[0], part*2+i/250, first+i%250)},
			Conditions: discoveryv1.EndpointConditions{Ready: new(i < ready)},
		})
	}
	return slice
}

func TestAnIncrementalPlanIsTheWholePlan(t *testing.T) {
	updates := 0
	rapid.Check(t, func(t *rapid.T) {
		views, first := drawViews(t), map[string]*discoveryv1.EndpointSlice{}
		for _, name := range clusterNames {
			if v := views[name]; v.Joins() {
				first[name], v.Slices = v.Slices[0], nil
				for part := range 3 {
					v.Slices = append(v.Slices, drawPart(t, name, first[name], part))
				}
				if rapid.IntRange(0, 5).Draw(t, "drained") == 5 {
					v.Service.Annotations[meta.AnnotationDrain] = "true"
					v.Drainers = []*corev1.Service{v.Service}
				}
				views[name] = v
			}
		}
		b := benchWith("west", views)
		read := func(name plan.SliceName) *discoveryv1.EndpointSlice {
			list := b.in.Views[name.Cluster].Slices
			return list[slices.IndexFunc(list, func(slice *discoveryv1.EndpointSlice) bool {
				return slice.Name == name.Name
			})]
		}
		var update plan.IncrementalUpdate
		for range 12 {
			name, part := anyCluster.Draw(t, "cluster"), rapid.IntRange(0, 2).Draw(t, "part")
			if first[name] == nil {
				continue
			}
			changed := drawPart(t, name, first[name], part)
			b.in.Views[name].Slices[part] = changed
			var partial plan.Plan
			possible := update != nil
			if possible {
				partial, possible = update([]plan.SliceName{{Cluster: name, Name: changed.Name}})
			}
			if possible {
				updates++
				b.last.Notes, b.last.Members = partial.Notes, partial.Members
				for i, want := range b.last.Services {
					for _, slice := range partial.Services[i].Slices {
						want.Slices[slices.IndexFunc(want.Slices, func(old meta.DesiredSlice) bool {
							return old.ID == slice.ID
						})] = slice
					}
				}
			} else {
				var d Decision
				pipeline := b.pipeline()
				b.last, d = b.Plan(pipeline, b.in, b.now)
				d.AddIncremental(&b.last, pipeline, read)
				update, b.last.Incremental = b.last.Incremental, nil
			}
			// No event follows the writes of a plan with an incremental update, so planning again must change nothing.
			got := b.last
			b.store()
			want := b.run()
			for i := range want.Services {
				want.Services[i].SkipRequeueOnOwnWrite = true
			}
			if update != nil && !reflect.DeepEqual(want, got) {
				t.Fatalf("(-whole +incremental):\n%s", cmp.Diff(want, got))
			}
		}
	})
	if updates == 0 {
		t.Error("no plan was updated incrementally")
	}
}
