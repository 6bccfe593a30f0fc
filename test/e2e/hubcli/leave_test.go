package hubcli

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/svcbridge/svcbridge/cli/link"
	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestLeave(t *testing.T) {
	w := newWorld(t)
	w.joinBoth()
	east, login := w.east.member, w.login(w.east)
	w.run(0, "drain --hub-context center --source "+east+" shop")
	ofEast, ofWest := w.onHub(east), w.onHub(w.west.member)

	w.leave(1, "north", "no member called north", "its members are "+east+", "+w.west.member)
	w.leave(1, east+" --context west", "has joined as "+w.west.member)
	planned := parse[link.MemberResult](t, w.leave(0, east+" --context east --dry-run -o json"))
	if diff := cmp.Diff(ofEast, w.onHub(east)); diff != "" || w.stored(w.east) == nil || !planned.KubeconfigRemoved {
		t.Fatalf("something was removed, or the dry run lacks the kubeconfig:\n%s", diff)
	}

	admin := w.hub.NewAccount(rig.Namespace, "cluster-admin")
	requests := w.hub.Audit(admin)
	w.leave(0, east+" --context east --kubeconfig "+w.withHub(admin.Kubeconfig),
		"Deleted on the hub: "+strings.Join(planned.Deleted, ", ")+".", "Removed in "+east,
		"prune --source "+east, "`svcbridge drain --hub-context center --source "+east+" shop --undo`")
	writes := requests().Writes()
	if writes[0].Resource != "serviceaccounts" || writes[len(writes)-1].Resource != "namespaces" {
		t.Errorf("the account must go first, and the namespace last:\n%s", writes)
	}
	if left := w.onHub(east); w.stored(w.east) != nil ||
		slices.ContainsFunc(left, func(line string) bool { return !strings.HasPrefix(line, "Namespace") }) {
		t.Errorf("the kubeconfig stays, or the hub still has %q", left)
	}
	if diff := cmp.Diff(ofWest, w.onHub(w.west.member)); diff != "" {
		t.Errorf("another member has changed:\n%s", diff)
	}
	w.expectDrains("drain." + east + ".shop")

	// A finalizer keeps the namespace for as long as the test needs.
	finalize := func(finalizers string) {
		w.hub.Kubectl("patch", "namespace", hub.NamespaceOf(east), "--type=merge",
			`-p={"metadata":{"finalizers":`+finalizers+`}}`)
	}
	w.join(0, w.east.item()+" --request-timeout 2m", east+": added")
	lab.Eventually(t, w.cannotRead(login, apierrors.IsUnauthorized))
	finalize(`["example.com/hold"]`)
	w.leave(0, east, "Nothing is changed in "+east)
	w.join(1, w.east.item()+" --request-timeout 3s", "still deleting the namespace "+hub.NamespaceOf(east))
	finalize("null")
}

func TestADeadMemberLeaves(t *testing.T) {
	w := newWorld(t)
	w.joinBoth()
	login := w.login(w.east)
	raw := lab.Must(clientcmd.LoadFromFile(w.kubeconfig))(t)
	way := w.east.NewLink(nil)
	raw.Clusters["dead"], raw.Contexts["dead"] = raw.Clusters["east"].DeepCopy(), raw.Contexts["east"].DeepCopy()
	raw.Clusters["dead"].Server, raw.Contexts["dead"].Cluster = way.Config.Host, "dead"
	lab.Check(t, clientcmd.WriteToFile(*raw, w.kubeconfig))
	way.Refuse()

	w.leave(1, w.east.member+" --context dead --request-timeout 3s", "Deleted on the hub", "the context dead:")
	lab.Eventually(t, w.cannotRead(login, isRefusal))
	// A repeat does the other end.
	w.leave(0, w.east.member+" --context east", "Removed in "+w.east.member)
	if w.stored(w.east) != nil {
		t.Error("the kubeconfig stays")
	}
}
