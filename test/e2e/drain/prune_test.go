package drain

import (
	"testing"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestPruneRefusesWhatTheDaemonWouldMakeAgain(t *testing.T) {
	w := newWorld(t)
	mirror := w.west.Service(w.ns, "copy-east")
	w.expect(1, "svcbridge prune --source east --yes", "still linked")
	w.toEast.Refuse()
	w.expect(0, "svcbridge prune --source east", "would be refused", "still linked")
	w.expect(1, "svcbridge prune --source east --controller mirror --yes", "still linked", "all mirrors")
	w.expect(1, "svcbridge prune --source local --yes", "--controllers")
	w.expect(1, "svcbridge prune --source west --yes", "--controllers")
	w.expect(1, "svcbridge prune --all --yes", "stop it first")
	refusal := w.expect(1, "svcbridge prune --context west --source east --yes", "nothing is deleted",
		"svcbridge unlink")
	w.runSuggested(refusal)
	w.expectEastDrained(w.west)
	w.expect(0, "svcbridge drain --source east --undo")

	t.Log("without a daemon, the link still counts")
	w.west.daemon.Stop()
	w.expect(1, "svcbridge prune --source east --yes", "still linked")
	if now := w.west.Service(w.ns, mirror.Name); now.UID != mirror.UID {
		t.Error("the mirror has been made anew")
	}
	w.expect(0, "svcbridge prune --source east --yes --force", "deleted")
	w.expect(0, "svcbridge prune --all --yes", "deleted")
	lab.Check(t, w.west.HasNoService(w.ns, "web-global")())

	t.Log("a controller that is switched off has leftovers, though its source is linked")
	w.north.controllers = "clusterset"
	w.start(w.north)
	lab.Eventually(t, rig.HasState(w.north.daemon, "east/"+w.ns+"/copy", plan.StateWaiting))
	w.expect(0, "svcbridge prune --context north --source east --controller mirror --yes", "copy-east")
}

func TestUnlinkAdvisesADrain(t *testing.T) {
	w := newWorld(t)
	advice := w.expect(0, "svcbridge unlink --to-context west --from-context east")
	drains, prune := w.suggested(advice, "drain"), w.suggested(advice, "prune")[0]
	w.expect(1, prune, "shows it as orphaned") // The kubelet has not passed the change on yet.

	w.mount(w.west)
	w.toEast.Refuse()
	w.start(w.west)
	lab.Eventually(t, rig.HasState(w.west.daemon, "local/"+w.ns+"/web", plan.StateOrphaned))
	w.expectEastServes(w.west)
	w.expect(0, drains[0], "3 of 3")
	w.expectEastDrained(w.west)

	w.expect(0, prune, "deleted")
	lab.Eventually(t, w.west.HasNoService(w.ns, "copy-east"))
	lab.Eventually(t, w.west.HasNoService(w.ns, "only-global"))
	t.Log("the drain would apply to a new link of that name, so it stays in sight")
	lab.Check(t, w.west.daemon.HasMetric(1, "svcbridge_drains", "source=east")())
	w.status(w.west, "svcbridge drain --source east --undo")
	w.expect(0, drains[1], "Nothing is drained")
}
