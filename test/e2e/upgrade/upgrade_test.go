package upgrade

import (
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/svcbridge/svcbridge/test/lab"
)

// latestFormat numbers what the latest release stores. Each format has all that the one before
// it has, and its own folder in testdata.
const latestFormat = 2

var (
	release       = flag.String("release", "", "absolute path of the released binary, which `make upgrade` builds")
	releaseFormat = flag.Int("format", latestFormat, "the format that the released binary stores")
	record        = flag.Bool("record", false, "rewrite that format's fixtures with what the released binary stores")
)

func TestUpgrade(t *testing.T) {
	lab.SkipIfShort(t)
	current := lab.Must(lab.Binary(t.Context()))(t)
	if *release != "" {
		t.Run("from the released binary and back", func(t *testing.T) { thereAndBack(t, current) })
	}
	t.Run("from format 1", func(t *testing.T) {
		w := restoreWorld(t, 1)
		w.attachSlices(w.takeOver())
	})
	t.Run("from format 2", func(t *testing.T) {
		w := restoreWorld(t, 2)
		d := w.takeOver()
		w.obeyStoredDrains()
		w.checkContract(d)
	})
}

func restoreWorld(t *testing.T, format int) *world {
	w := newWorld(t, format)
	w.restore(w.east, "east.yaml", nil)
	w.restore(w.west, "west.yaml", w.placeholders())
	if format >= 2 {
		w.restoreInstances()
	}
	return w
}

// thereAndBack lets the released binary and the current one take turns.
func thereAndBack(t *testing.T, current string) {
	w := newWorld(t, *releaseFormat)
	w.use(*release)
	w.populate()
	if *record {
		w.save()
	}
	if *record && w.format >= 2 {
		w.saveDrains()
	}
	for _, binary := range []string{current, *release, current} {
		t.Log("taking over with", binary)
		w.use(binary)
		w.takeOver().Terminate()
	}
	if w.format == 1 {
		w.attachSlices(lab.NewDaemon(t, w.flags()...))
		w.use(*release)
		w.expectDetached()
	}
}

// takeOver starts the binary in use on the objects that another has left. It must
// change no traffic, and then follow the source of each controller.
func (w *world) takeOver() *lab.TestDaemon {
	t := w.t
	w.awaitAddresses()
	before, checkGaps := w.stored(), w.watchForGaps()

	// While east and the name server are away, the stored objects are all that the daemon
	// knows of them.
	w.toEast.Refuse()
	w.dns.Fail(partnerHost, lab.DNSServerFailure)
	d := lab.NewDaemon(t, w.flags()...)
	for _, controller := range []string{"clusterset", "consul", "lease", "surrogate", "expose"} {
		lab.Eventually(t, d.HasMetricAtLeast(1, "svcbridge_reconciles_total", "controller="+controller))
	}
	if w.format >= 2 {
		lab.Eventually(t, d.HasMetricAtLeast(1, "svcbridge_problems_total", "reason=DNSFailed"))
	}
	w.toEast.Heal()
	w.dns.Set(partnerHost, "10.5.0.1")
	w.awaitSettled(d)
	checkGaps()

	w.followSources()
	if w.format >= 2 {
		w.followFormat2Sources()
		w.expectOwnToken()
	}
	w.awaitSettled(d)
	if result := w.link(); result.Code != 0 || !strings.Contains(result.Stdout, "unchanged") {
		t.Errorf("link doesn't recognize its own Secret:\n%s%s", result.Stdout, result.Stderr)
	}
	if diff := cmp.Diff(before, w.stored()); diff != "" {
		t.Errorf("stored objects have changed (-before +after):\n%s", diff)
	}
	return d
}

// stored describes the parts of west's objects that must outlast a takeover.
func (w *world) stored() map[string]string {
	objects := map[string]string{}
	for _, object := range w.get(w.west, "-n", shop, "services,serviceimports,configmaps,leases") {
		objects[object.GetKind()+"/"+object.GetName()] = fmt.Sprint(object.GetUID(), object.Object["spec"],
			object.Object["data"],
			object.GetAnnotations()["svcbridge.io/held-since"])
		// The first format has no identities, so a takeover adds them.
		if w.format >= 2 {
			objects[object.GetKind()+"/"+object.GetName()] += object.GetAnnotations()["svcbridge.io/cluster-id"]
		}
	}
	for _, instance := range w.instances() {
		objects["instance/"+instance.Service.ID] = string(lab.Must(json.Marshal(instance))(w.t))
	}
	return objects
}

// followSources changes an input of each controller, and changes it back. That
// tells a Service that was taken over from one that was only left alone.
func (w *world) followSources() {
	setAddresses := func(cluster *lab.TestCluster, name string, addresses ...string) {
		cluster.SetAddresses(cluster.Service(shop, name), addresses...)
	}
	setAddresses(w.east, "db", "db-0=10.1.1.2")
	setAddresses(w.east, "search", "10.1.2.2")
	w.consul.Register(payments("10.3.0.2"))
	registrant := w.register("billing", "10.4.0.2")
	w.west.SetPodReady(shop, "cart-canary", true)
	setAddresses(w.west, "legacy", "10.2.7.2")
	for name, addresses := range map[string][]string{
		"db-east": {"10.1.1.2"}, "search-global": {"10.1.2.2", "10.2.2.1"}, "pay-ments": {"10.3.0.1", "10.3.0.2"},
		"billing": {"10.4.0.1", "10.4.0.2"}, "cart-canary-fb": {"10.2.5.2"}, "legacy-exposed": {"10.2.7.2"},
	} {
		lab.Eventually(w.t, w.west.HasAddresses(shop, name, addresses...))
	}

	setAddresses(w.east, "db", "db-0=10.1.1.1")
	setAddresses(w.east, "search", "10.1.2.1")
	w.consul.Deregister(payments("10.3.0.2"))
	registrant.Signal(syscall.SIGTERM)
	w.west.SetPodReady(shop, "cart-canary", false)
	setAddresses(w.west, "legacy", "10.2.7.1")
	w.awaitAddresses()
}
