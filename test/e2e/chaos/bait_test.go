package chaos

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// baitSource tempts the controllers to feed on each other. Its Services opt in
// to everything, with keys that their mirrors and surrogates inherit. Whatever
// is made of those copies in turn is in no model, and fails the check.
type baitSource struct {
	*world
	home, away member
}

func newBaitSource(w *world) *baitSource {
	everything := []lab.ServiceEdit{
		lab.WithSelector("app", "bait"), lab.WithLabel(meta.LabelExport, "true"), lab.WithLabel(joinLabel, "true"),
		lab.WithLabel(splitTag, "true"), lab.WithAnnotation("skupper.io/proxy", "tcp"),
	}
	b := &baitSource{world: w, home: member{cluster: w.west}, away: member{cluster: w.east}}
	for _, m := range []*member{&b.home, &b.away} {
		m.service = w.saveService(m.cluster, lab.Service(w.ns, "bait", everything...))
		m.slice = w.refill(m.cluster, m.service, nil, true)
	}
	// East has the output of a daemon of its own.
	for _, controller := range []string{"mirror", "clusterset"} {
		w.east.up().CreateService(w.ns, "made-by-"+controller, slices.Concat(everything, []lab.ServiceEdit{
			lab.WithLabel(meta.LabelManagedBy, meta.ManagedBy), lab.WithLabel(meta.LabelController, controller),
		})...)
	}
	w.east.up().CreateService(w.ns, "made-by-surrogate", lab.WithLabel(joinLabel, "true"),
		lab.WithLabel(meta.LabelManagedBy, meta.ManagedBy), lab.WithLabel(meta.LabelController, "surrogate"))
	// Not even when asked by name may an import be exported again.
	for _, name := range []string{"bait-east", "bait-global"} {
		lab.Check(w.t, rig.Export(w.t.Context(), w.west.up().Cluster, w.ns, name, mcs.ServiceExportSpec{}))
	}
	w.saveService(w.west, lab.Service(w.ns, "relay", lab.WithAnnotation(meta.Prefix+"expose", "tcp"),
		lab.WithAnnotation(meta.Prefix+"port", "80"), lab.WithAnnotation(meta.Prefix+"target", "bait-east")))
	return b
}

func (*baitSource) args() []string {
	return []string{"--mirror-copy-labels=*", "--mirror-copy-annotations=*"}
}

func (b *baitSource) change() {
	b.note("  scale bait")
	b.away.slice = b.refill(b.east, b.away.service, b.away.slice, true)
}

func (b *baitSource) remember(c *cluster) func() {
	return undoIf(c == b.east, &b.away, b.away.clone())
}

func (b *baitSource) want() map[cache.ObjectName]service {
	serving := []*discoveryv1.EndpointSlice{b.home.slice}
	for _, remote := range b.remotesToEast() {
		if remote == throughHub && b.hub.drained {
			serving = append(serving, standingBy(b.away.slice))
		} else {
			serving = append(serving, b.away.slice)
		}
	}
	want := map[cache.ObjectName]service{
		cache.NewObjectName(b.ns, "bait-global"):   b.merged(b.home.service, 0, serving...),
		cache.NewObjectName(b.ns, "bait-exposed"):  b.exposed("bait", 0, 80, b.home.service.Spec.Selector),
		cache.NewObjectName(b.ns, "relay-exposed"): b.exposed("relay", 0, 80, nil),
	}
	b.addSurrogates(want, b.home.service, 0, false)
	for _, remote := range b.remotesToEast() {
		want[cache.NewObjectName(b.ns, "bait-"+remote)] = service{
			Controller: "mirror", Origin: remote + "/" + b.ns + "/bait",
			Labels: map[string]string{
				meta.LabelMirrored: "true", meta.LabelMirrorPrefix: remote, joinLabel: "true", splitTag: "true",
			},
			Ports: describe(b.away.service).Ports, Endpoints: endpointsOf(b.away.slice),
		}
	}
	return want
}
