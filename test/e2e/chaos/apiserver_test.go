package chaos

import (
	"time"

	"github.com/svcbridge/svcbridge/test/lab"
)

// evidenceFaults leave a remote's watches working, and change only what they show of its health.
func (w *world) evidenceFaults() []fault {
	return []fault{
		// The monitor allows a minute for the daemon's consistent read to find this.
		{name: "remote lost etcd", weight: 1, slow: true, inject: w.onRemoteLink((*lab.Link).LoseEtcd)},
		// The first watches are interrupted, and those after them overlap.
		{name: "watches accepted late", weight: 1, slow: true, takesEffect: 25 * time.Second, inject: w.onRemoteLink(
			func(l *lab.Link) {
				l.Slow(1200 * time.Millisecond)
				l.EndWatches()
			})},
		// The first watches are cut, and those after them are shorter.
		{name: "responses cut", weight: 1, slow: true, takesEffect: 15 * time.Second, inject: w.onRemoteLink(
			func(l *lab.Link) {
				l.CutResponses(8 * time.Second)
				l.EndWatches()
			})},
	}
}

func (w *world) onRemoteLink(harm func(*lab.Link)) func() {
	return func() {
		remote := pick(w.random, remotes)
		w.note("  %s", remote)
		harm(w.remoteLinks[remote].Link)
	}
}
