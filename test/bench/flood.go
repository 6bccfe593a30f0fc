package main

import (
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

// benchFlood times north's changes while the daemon works off one of each of
// east's Services. Those are made behind a silent link, and so come at once.
func benchFlood(b *bench) {
	east, north, services := b.cluster("east"), b.cluster("north"), b.size(2000)
	global := lab.WithLabel(meta.Prefix+"global", "true")
	b.seed(east, 0, services, exported, global)
	b.seed(north, 0, services/10, exported, global)
	for _, controller := range []string{"mirror", "clusterset"} {
		b.nested(func() {
			m, link := b.mirroring(north, services/10, 1), east.NewLink(b.accounts[east].reader)
			args := []string{"--controllers=" + controller, "--remote-kubeconfig=flood=" + link.Kubeconfig}
			if controller == "clusterset" {
				args = append(args, "--cluster-name=west")
			}
			daemon := m.start(ours, args...)
			m.written.await(b, services+m.services)
			var p99 []float64
			b.repeat(func(int) {
				var flood marks
				link.Silence()
				b.parallel(services, func(n int) error { return b.change(east, sliceOf(n), &flood) })
				defer b.profile(ours, daemon, controller)()
				link.Heal()
				p99 = append(p99,
					percentile(m.stream(services, 20, func() bool { return m.arrived.hasAll(&flood) }), 99))
			})
			b.atMost("A change in one remote during 2,000 in another, "+controller+", p99", p99, "ms", 250)
		})
	}
}
