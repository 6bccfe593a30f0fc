package planner

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/kube/meta"
)

var (
	clusterNames = []string{"east", "north", "south", "west"}
	anyCluster   = rapid.SampledFrom(clusterNames)
)

func drawView(t *rapid.T, cluster string) View {
	if rapid.IntRange(0, 4).Draw(t, "absence") == 4 {
		return absent()
	}
	headless, team := rapid.Bool().Draw(t, "headless"), rapid.SampledFrom([]string{"a", "b"}).Draw(t, "team")
	return site{
		created: rapid.IntRange(0, 2).Draw(t, "created"),
		ports: rapid.SampledFrom([]string{
			"a:80", "a:81", "b:80", ":80", ":82", "a:80,b:81", "b:80,a:81", "c:82,a:80",
		}).Draw(t, "ports"),
		ready:    rapid.IntRange(0, 2).Draw(t, "ready"),
		byLabel:  rapid.Bool().Draw(t, "byLabel"),
		failover: rapid.SampledFrom([]string{"", "", LocalFirst, "north,east,*", "south,west"}).Draw(t, "failover"),
		minReady: rapid.SampledFrom([]string{"", "2"}).Draw(t, "minReady"),
		edit: func(s *corev1.Service, e *mcs.ServiceExport) {
			e.Spec.ExportedLabels = map[string]string{"team": team}
			if headless {
				s.Spec.ClusterIP = corev1.ClusterIPNone
			}
		},
	}.view(cluster)
}

func drawViews(t *rapid.T) map[string]View {
	views := map[string]View{}
	for _, name := range clusterNames {
		views[name] = drawView(t, name)
	}
	return views
}

func benchWith(localName string, views map[string]View) *bench {
	b := newBench(localName, nil)
	b.in.Views = maps.Clone(views)
	b.run()
	return b
}

func TestOnlyTheRecordedRanksRememberTheOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		final, b := drawViews(t), newBench("west", nil)
		for range rapid.IntRange(0, 12).Draw(t, "earlier events") {
			name := anyCluster.Draw(t, "cluster")
			if rapid.Bool().Draw(t, "outage") {
				b.cut(name, rapid.Bool().Draw(t, "restart"))
			} else {
				b.in.Views[name] = drawView(t, name)
			}
			b.now = b.now.Add(loadGrace)
			b.run()
		}
		for _, name := range rapid.Permutation(clusterNames).Draw(t, "order") {
			b.in.Views[name] = final[name]
			b.run()
		}
		b.now = b.now.Add(b.FailbackAfter)
		b.run()
		// This daemon has seen only the final state, and a record without the failover's history.
		other := newBench("west", nil)
		other.in.Views = final
		for _, svc := range b.in.Services {
			stored, ranks := RecordOn(svc), svc.DeepCopy()
			stored.Failback = failback{}
			ranks.Annotations[annotationRecord] = encode(stored)
			other.in.Services = append(other.in.Services, ranks)
		}
		if diff := cmp.Diff(other.run(), b.last); diff != "" {
			t.Fatalf("the history has left its mark (-without +with):\n%s", diff)
		}
	})
}

func TestEveryClusterReachesTheSameImport(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		views := drawViews(t)
		describe := func(localName string) (spec mcs.ServiceImportSpec, conflicts []Conflict) {
			b := benchWith(localName, views)
			if members := b.ranked(); len(members) > 0 {
				merged := mergeSpecs(members)
				return ImportSpec(merged, nil), merged.Conflicts
			}
			return spec, nil
		}
		spec, conflicts := describe("west")
		otherSpec, otherConflicts := describe(anyCluster.Draw(t, "home"))
		if diff := cmp.Diff(spec, otherSpec); diff != "" || !slices.Equal(conflicts, otherConflicts) {
			t.Fatalf("the clusters differ on %v and %v, or in:\n%s", conflicts, otherConflicts, diff)
		}
		names, numbers := sets.New[string](), sets.New[int32]()
		for _, port := range spec.Ports {
			if names.Has(port.Name) || numbers.Has(port.Port) || port.Name == "" && len(spec.Ports) > 1 {
				t.Fatalf("no Service can have the ports %v", spec.Ports)
			}
			names.Insert(port.Name)
			numbers.Insert(port.Port)
		}
	})
}

func TestAnOutageChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := benchWith("west", drawViews(t))
		before := b.last.Services
		for _, name := range rapid.SliceOf(rapid.SampledFrom(clusterNames[:3])).Draw(t, "lost") {
			b.cut(name, rapid.Bool().Draw(t, "restart"))
		}
		// This field says where a slice was read from, and is not written.
		notWritten := cmpopts.IgnoreFields(meta.DesiredSlice{}, "StoredAs")
		if diff := cmp.Diff(before, b.run().Services, notWritten); diff != "" {
			t.Fatalf("(-before +after):\n%s", diff)
		}
	})
}
