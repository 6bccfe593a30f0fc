package chaos

import (
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

// fault is one kind of trouble. It lasts until the round ends, unless a later
// one ends it.
type fault struct {
	name string
	// weight is how often it is in a deck.
	weight int
	// slow faults take many seconds, so most decks leave them out.
	slow bool
	// takesEffect is how long it must last to make a difference, in a round of its own.
	takesEffect time.Duration
	inject      func()
	// check, if set, tests what the daemon has done about it, in a round of its own.
	check func()
}

// deckSize is the sum of all weights.
const deckSize = 80

func (w *world) faults() []fault { return slices.Concat(w.outages(), w.hardToNotice(), w.tampering()) }

func (w *world) outages() []fault {
	return slices.Concat(w.hub.outages(), []fault{
		{name: "daemon killed", weight: 3, inject: w.kill},
		{name: "local API server killed", weight: 1, inject: w.west.kill},
		{name: "remote API server killed", weight: 1, inject: w.east.kill},

		{name: "link refused", weight: 3, inject: w.onLink(func(l *lab.TestLink) { l.Refuse() })},
		{name: "link silent", weight: 3, inject: w.onLink(func(l *lab.TestLink) { l.Silence() })},
		{name: "link forbidden", weight: 2, inject: w.onLink(func(l *lab.TestLink) { l.Forbid() })},
		{name: "link throttled", weight: 2, inject: w.onLink(func(l *lab.TestLink) { l.Throttle(1) })},
		{name: "link reset", weight: 5, inject: w.onLink(func(l *lab.TestLink) { l.Refuse(); w.heal(l) })},
		{name: "link slow", weight: 2, inject: w.onLink(func(l *lab.TestLink) { l.Slow(200 * time.Millisecond) })},
		{name: "watches delayed", weight: 4, inject: w.onLink(func(l *lab.TestLink) { l.HoldWatches() })},
		{name: "watches expired", weight: 4, inject: w.onLink(func(l *lab.TestLink) { l.ExpireWatches() })},
	})
}

// hardToNotice are the faults under which a daemon's connections may look fine.
func (w *world) hardToNotice() []fault {
	return slices.Concat(w.evidenceFaults(), w.pathFaults(), w.hub.hardToNotice(), []fault{
		{name: "remote etcd restored", weight: 1, slow: true, inject: func() { w.restore(w.east) }},
		{name: "local etcd restored", weight: 1, slow: true, inject: func() { w.restore(w.west) }},
		// The daemon runs the plugin again when it renews a watch, which is within 25 s.
		{name: "credential plugin hangs", weight: 1, slow: true, takesEffect: 25 * time.Second, inject: w.plugin.Hang},
		// The daemon audits its caches after a gap of 1 s or more between two watches.
		{name: "daemon paused", weight: 1, takesEffect: 4 * time.Second, inject: w.pause},
		{name: "later page expired", weight: 1, takesEffect: 2 * time.Second, inject: w.expirePages},
		{name: "events lost", weight: 1, takesEffect: time.Second, inject: w.loseEvents},
		{name: "remote is another cluster", weight: 1, takesEffect: 3 * time.Second, inject: w.redirect},
		{name: "DaemonSets forbidden", weight: 1, takesEffect: time.Second, inject: w.forbidDaemonSets},
		{name: "writes denied", weight: 1, inject: func() { w.localLink.Intercept(lab.RejectWrites) }},
		{name: "quota exceeded", weight: 1, inject: w.exceedQuota},
	})
}

func (w *world) tampering() []fault {
	return []fault{
		{name: "local Service deleted", weight: 3, inject: w.onService(w.deleteService)},
		{name: "local Service edited", weight: 6, inject: w.onService(w.editService)},
		{name: "local slice deleted", weight: 4, inject: w.onSlice(w.deleteSlice)},
		{name: "local slice edited", weight: 7, inject: w.onSlice(w.editSlice)},
	}
}

// kill mostly leaves the next daemon its default audit period, since a frequent
// audit would cover up what the daemon fails to notice by itself.
func (w *world) kill() {
	w.daemon.Stop()
	w.startDaemon(w.random.IntN(4) == 0 || w.losingEvents)
}

func (w *world) pause() {
	w.paused = true
	w.daemon.Signal(syscall.SIGSTOP)
}

// restore takes a cluster and the model of its sources back past some changes.
func (w *world) restore(c *cluster) {
	snapshot := c.up().Backup()
	var undo []func()
	for _, s := range w.sources {
		undo = append(undo, s.remember(c))
	}
	foreign := maps.Clone(w.foreign)
	for _, s := range slices.Repeat(w.sources, 3) {
		w.changeIn(s)
		// A Service that goes now and returns with the restore may be made anew.
		all := w.claims()
		maps.DeleteFunc(w.settled, func(name cache.ObjectName, was identity) bool {
			return !slices.ContainsFunc(all[name], func(s service) bool { return s.claimant() == was.claimant })
		})
	}
	// The daemon gets to see none, some or all of the last changes.
	time.Sleep(time.Duration(w.random.Int64N(int64(5 * maxPause))))

	w.note("  back to the snapshot")
	c.stopKubeProxy()
	c.c.Restore(snapshot)
	c.startKubeProxy()
	lab.Check(w.t, os.Remove(snapshot))
	for _, f := range undo {
		f()
	}
	if c == w.west {
		w.foreign = foreign
	}
}

// expirePages makes the daemon list again, in pages that are small enough for
// the test's few objects to need several.
func (w *world) expirePages() {
	link := w.clusterLink()
	link.Intercept(func(response http.ResponseWriter, r *http.Request) bool {
		if query := r.URL.Query(); query.Has("limit") {
			query.Set("limit", "5")
			r.URL.RawQuery = query.Encode()
		}
		return lab.ExpirePages(response, r)
	})
	link.ExpireWatches()
}

// loseEvents needs a short audit period, because nothing else can notice it.
func (w *world) loseEvents() {
	w.losingEvents = true
	if !w.auditsOften {
		w.kill()
	}
	w.clusterLink().LoseEvents()
}

// redirect points a remote at south. The hold is short here, so what came from
// that remote is removed, and gets new ClusterIPs when the remote is back.
func (w *world) redirect() {
	remote := pick(w.random, remotes)
	w.note("  %s", remote)
	maps.DeleteFunc(w.settled, func(_ cache.ObjectName, was identity) bool {
		return was.claimant.controller == "clusterset" || sourceOf(was.claimant.origin) == remote
	})
	lab.Check(w.t, w.remoteLinks[remote].Redirect(w.southReader.Config))
	if remote == throughHub {
		w.hub.useLink()
	}
}

func (w *world) forbidDaemonSets() {
	w.localLink.Intercept(lab.Deny(http.MethodGet, "/daemonsets"))
	w.localLink.EndWatches()
}

// exceedQuota also deletes a Service, so that the daemon has one to create.
func (w *world) exceedQuota() {
	w.localLink.Intercept(lab.ExceedQuota)
	w.onService(w.deleteService)()
}

// clusterLink picks a link from the daemon to an API server.
func (w *world) clusterLink() *lab.TestLink {
	link := pick(w.random, []*lab.TestLink{w.localLink, w.remoteLinks[direct], w.hub.readerLink})
	w.note("  link %d", slices.Index(w.links, link))
	return link
}

func (c *cluster) kill() {
	c.up()
	c.stopKubeProxy()
	c.c.StopAPIServer()
	c.down = true
}

// onLink first heals the link half of the time, or most faults would be hidden
// behind an earlier one.
func (w *world) onLink(harm func(*lab.TestLink)) func() {
	return func() {
		i := w.random.IntN(len(w.links))
		if w.random.IntN(2) == 0 {
			w.heal(w.links[i])
		}
		w.note("  link %d", i)
		harm(w.links[i])
	}
}

// onService picks among those that exist. What these are depends on timing, so
// it draws one number whatever it finds, to keep the rest of the run the same.
func (w *world) onService(harm func(svc *corev1.Service, how int) error) func() {
	return func() {
		which, how := w.random.Int(), w.random.Int()
		services := slices.DeleteFunc(lab.Must(w.look())(w.t).services, func(svc corev1.Service) bool {
			return isUnderLoad(svc.Name)
		})
		svc := &services[which%len(services)]
		w.note("  %s", svc.Name)
		w.checkHarm(harm(svc, how))
	}
}

func (w *world) onSlice(harm func(slice *discoveryv1.EndpointSlice, how int) error) func() {
	return func() {
		which, how := w.random.Int(), w.random.Int()
		found := slices.DeleteFunc(lab.Must(w.look())(w.t).slices, func(slice discoveryv1.EndpointSlice) bool {
			return isUnderLoad(slice.Name)
		})
		slice := &found[which%len(found)]
		w.note("  %s", slice.Name)
		w.checkHarm(harm(slice, how))
	}
}

// checkHarm allows for the daemon having removed the victim first.
func (w *world) checkHarm(err error) {
	if !apierrors.IsNotFound(err) {
		lab.Check(w.t, err)
	}
}

func (w *world) deleteService(svc *corev1.Service, _ int) error {
	delete(w.settled, cache.MetaObjectToName(svc))
	return w.west.up().Client.CoreV1().Services(svc.Namespace).Delete(w.t.Context(), svc.Name, metav1.DeleteOptions{})
}

func (w *world) editService(svc *corev1.Service, how int) error {
	edits := []lab.ServiceEdit{
		lab.WithPorts(lab.UDP("tampered", 9, 9)),
		lab.WithSelector("tampered", "yes"),
		// Without its marks a Service is no longer ours, by design.
		func(svc *corev1.Service) {
			maps.DeleteFunc(svc.Labels, func(key, _ string) bool {
				return key != meta.LabelManagedBy && !strings.HasPrefix(key, meta.Prefix)
			})
		},
	}
	return w.west.up().Cluster.EditService(w.t.Context(), svc.Namespace, svc.Name, edits[how%len(edits)])
}

func (w *world) deleteSlice(slice *discoveryv1.EndpointSlice, _ int) error {
	return w.west.up().Client.DiscoveryV1().EndpointSlices(slice.Namespace).
		Delete(w.t.Context(), slice.Name, metav1.DeleteOptions{})
}

func (w *world) editSlice(slice *discoveryv1.EndpointSlice, how int) error {
	edits := []func(*discoveryv1.EndpointSlice){
		func(s *discoveryv1.EndpointSlice) { s.Endpoints = nil },
		func(s *discoveryv1.EndpointSlice) { s.Ports = nil },
		func(s *discoveryv1.EndpointSlice) { s.Labels[discoveryv1.LabelServiceName] = "tampered" },
		func(s *discoveryv1.EndpointSlice) {
			s.Endpoints = slices.Insert(s.Endpoints, 0, discoveryv1.Endpoint{Addresses: []string{"192.0.2.1"}})
		},
	}
	return w.west.up().Cluster.EditSlice(w.t.Context(), slice.Namespace, slice.Name, edits[how%len(edits)])
}
