package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// withPods returns a view whose endpoints have these hostnames.
func withPods(cluster string, names ...string) View {
	v := site{ready: len(names)}.view(cluster)
	for i := range names {
		v.Slices[0].Endpoints[i].Hostname = &names[i]
		v.Slices[0].Endpoints[i].Addresses = []string{fmt.Sprintf("10.%d.%d.%d", cluster[0], i/250, i%250+1)}
	}
	return v
}

// hostnames returns the written names as name=cluster.
func (b *bench) hostnames() (names []string) {
	for _, cluster := range clusterNames {
		for _, slice := range b.in.SlicesOf(cluster) {
			for _, e := range slice.Endpoints {
				names = append(names, *e.Hostname+"="+cluster)
			}
		}
	}
	return names
}

// longName has no room for a cluster's name.
var longName = strings.Repeat("long-", 12) + "0"

func TestANameNeverPassesToAnotherCluster(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, owners := newBench("west", map[string]site{"west": {}}), map[string]string{}
		b.in.Views["east"] = absent()
		pods := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"db-0", "db-0--east", "primary", longName}), rapid.ID)
		for range 10 {
			cluster := anyCluster.Draw(t, "cluster")
			switch event := rapid.IntRange(0, 4).Draw(t, "event"); {
			case event == 0 && cluster != "west":
				b.cut(cluster, true)
			case event == 1 && cluster != "west":
				b.in.Views[cluster] = absent()
			default:
				b.in.Views[cluster] = withPods(cluster, pods.Draw(t, "pods")...)
			}
			b.run()
			written := b.hostnames()
			b.run()
			if !slices.Equal(written, b.hostnames()) {
				t.Fatalf("%v have become %v without a cause", written, b.hostnames())
			}
			for _, entry := range b.hostnames() {
				name, cluster, _ := strings.Cut(entry, "=")
				if owner, known := owners[name]; known && owner != cluster {
					t.Fatalf("%s was in %s, and is now in %s", name, owner, cluster)
				}
				owners[name] = cluster
			}
		}
	})
}

func TestWhichPodNamesAreRecorded(t *testing.T) {
	b := newBench("west", nil)
	b.in.Views["west"] = withPods("west", "web-7d4b9c8f5-x7k2p", "zk-0")
	b.run()
	if got := b.in.recordedPodNames()["west"]; !slices.Equal(got, []string{"zk-0"}) {
		t.Errorf("the record has %v", got)
	}
	many := []string{"zk-0"}
	for i := range maxPodNames {
		many = append(many, fmt.Sprint("job-", i))
	}
	b.in.Views["east"] = withPods("east", many...)
	b.run()
	recorded := b.in.recordedPodNames()
	if len(recorded["east"]) != maxPodNames-1 || !slices.Equal(recorded["west"], []string{"zk-0"}) ||
		!slices.Contains(b.hostnames(), "zk-0--east=east") {
		t.Errorf("the record has %d names of east, and of west %v", len(recorded["east"]), recorded["west"])
	}
}

func TestANewNameGoesToAMemberThatServes(t *testing.T) {
	b := newBench("west", nil)
	b.in.Views["east"], b.in.Views["west"] = withPods("east", "db-0"), withPods("west", "db-0")
	b.in.Views["west"].Service.Annotations[AnnotationFailover] = LocalFirst
	b.run()
	if got := b.hostnames(); !slices.Equal(got, []string{"db-0--east=east", "db-0=west"}) {
		t.Errorf("the names are %v", got)
	}
	b.in.Views["west"] = absent()
	if note := b.run().Note(); !strings.Contains(note, annotationPodNames+"-") {
		t.Errorf("nothing says how to free the name: %s", note)
	}
	delete(b.in.Services[0].Annotations, annotationPodNames)
	b.run()
	if got := b.hostnames(); !slices.Equal(got, []string{"db-0=east"}) {
		t.Errorf("without the annotation, the names are %v", got)
	}
}
