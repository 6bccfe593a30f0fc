package hubcli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// installChart makes the test's release on the hub have just these entries of hub.members, which are JSON.
func (w *world) installChart(members ...string) lab.Result {
	w.t.Helper()
	w.hub.CreateNamespace(hub.Namespace)
	return lab.Expect(w.t, rig.Helm(w.t, w.hub.Kubeconfig, "upgrade", "--install", w.ns, "manifests/chart", "-n", w.ns,
		"--set=daemon.enabled=false,hub.createNamespace=false",
		"--set-json=hub.members=["+strings.Join(members, ",")+"]"), 0)
}

// entryOf returns the entry of a member that logs in as the user of an account.
func entryOf(c cluster, identity *lab.Account) string {
	return fmt.Sprintf(`{"name":%q,"identities":[{"kind":"User","name":%q}]}`, c.member, identity.User())
}

func TestTheChartKeepsItsMembers(t *testing.T) {
	w := newWorld(t)
	identity := w.hub.NewAccount(w.ns)
	withoutIdentity := fmt.Sprintf(`{"name":%q}`, w.west.member)
	lab.Expect(t, w.installChart(withoutIdentity, entryOf(w.east, identity)), 0, "--contexts "+w.west.member+"=")
	ofWest, ofEast := w.onHub(w.west.member), w.onHub(w.east.member)

	w.join(1, w.west.item()+","+w.east.item(), w.west.member+": added", "so it needs no join")
	w.leave(1, w.east.member, "take it out of hub.members first")
	login := w.login(w.west)
	lab.Check(t, w.readRecords(login))
	if diff := cmp.Diff(ofEast, w.onHub(w.east.member)); diff != "" || w.stored(w.east) != nil {
		t.Errorf("the member with an identity got a kubeconfig, or has changed:\n%s", diff)
	}
	if diff := cmp.Diff(ofWest, slices.DeleteFunc(w.onHub(w.west.member), func(line string) bool {
		return strings.HasPrefix(line, "Secret") || strings.HasPrefix(line, "Lease")
	})); diff != "" {
		t.Errorf("the member without an identity got more than a token and a Lease:\n%s", diff)
	}

	w.installChart(entryOf(w.east, identity))
	lab.Eventually(t, w.cannotRead(login, isRefusal))
	w.leave(0, w.west.member+" --context west", "Lease "+w.west.member, "Removed in "+w.west.member)
	lab.Check(t, w.readRecords(identity.Config))
}
