package chaos

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/test/lab"
)

// hubDrained are the Services of throughHub that the hub may drain. One is merged, and the other's mirror is
// a backend.
var hubDrained = []string{"bait", "moved"}

// outages leaves the ways to the hub to the faults that any link can get.
func (h *hubWorld) outages() []fault {
	return []fault{
		{name: "hub API server killed", weight: 1, inject: h.server.kill},
		{name: "publisher restarted", weight: 1, inject: func() { h.killPublisher(); h.startPublisher() }},
		{name: "hub drain begun or ended", weight: 1, inject: h.toggleDrain},
	}
}

func (h *hubWorld) hardToNotice() []fault {
	return []fault{
		// In a round of their own, these three last until the heartbeats, or their absence, have told west.
		{name: "publisher killed", weight: 1, slow: true, inject: h.killPublisher},
		{name: "publisher cut off from the hub", weight: 1, slow: true, inject: h.cutOffPublisher},
		{name: "publisher's cluster goes quiet", weight: 1, slow: true, inject: h.sourceLink.HoldWatches},

		{name: "hub etcd restored", weight: 1, slow: true, inject: h.restoreRecent},
		{name: "hub etcd restored empty", weight: 1, slow: true, inject: h.restoreEmpty},
		{name: "hub records deleted", weight: 1, takesEffect: 2 * time.Second, inject: h.onRecords(h.deleteRecord)},
		{name: "hub records garbled", weight: 1, takesEffect: 2 * time.Second, inject: h.onRecords(h.garbleRecord)},
		// The new daemon needs one heartbeat to load east, and then a moment to act on it.
		{name: "hub record lost unseen", weight: 1, takesEffect: 2 * hub.HeartbeatPeriod, inject: h.loseRecordUnseen},
		{name: "hub Leases deleted or garbled", weight: 1, takesEffect: hub.HeartbeatPeriod, inject: h.harmLeases},
		// The daemon reads its folder every second. The end of the round moves the remote back.
		{name: "hub replaced by a link", weight: 1, takesEffect: 2 * time.Second, inject: h.useLink},
	}
}

func (h *hubWorld) cutOffPublisher() {
	link := h.publisherLink
	pick(h.random, []func(){link.Refuse, link.Silence, func() { link.Throttle(1) }})()
}

func (h *hubWorld) toggleDrain() {
	h.drained = !h.drained
	h.note("  the hub drains: %t", h.drained)
	server := h.server.up()
	args := []string{
		"drain", "--kubeconfig=" + server.Kubeconfig, "--hub-context=" + server.Name, "--source=" + throughHub,
		fmt.Sprint("--undo=", !h.drained),
	}
	for _, name := range hubDrained {
		args = append(args, h.ns+"/"+name)
	}
	lab.Expect(h.t, lab.Svcbridge(h.t, args...), 0)
}

// restoreRecent takes the hub back past some changes. Unlike with a member's restore, the sources keep them.
func (h *hubWorld) restoreRecent() {
	backup, drained := h.server.up().Backup(), h.drained
	h.toggleDrain()
	for _, s := range slices.Repeat(h.outside, 3) {
		h.changeIn(s)
	}
	// West gets to see none, some or all of the last changes.
	time.Sleep(time.Duration(h.random.Int64N(int64(5 * maxPause))))

	h.note("  back to the snapshot")
	h.server.up().Restore(backup)
	h.drained = drained
	lab.Check(h.t, os.Remove(backup))
}

func (h *hubWorld) restoreEmpty() {
	h.server.c.Restore(h.emptyBackup)
	h.server.down, h.drained = false, false
}

// onRecords harms a few, half or all of east's records, as an administrator of the hub can. What these are
// depends on timing, so their choice has a generator of its own.
func (h *hubWorld) onRecords(harm func(record *corev1.PodTemplate, random *rand.Rand) error) func() {
	return func() {
		oneIn, random := pick(h.random, []int{1, 2, 10}), rand.New(rand.NewPCG(h.random.Uint64(), 0))
		// A publisher that can reach the hub repairs a record before a reader has had time to act on it.
		if h.random.IntN(4) > 0 {
			h.note("  while the publisher is cut off")
			h.cutOffPublisher()
		}
		records := lab.Must(h.server.up().Client.CoreV1().PodTemplates(hub.NamespaceOf(throughHub)).
			List(h.t.Context(), metav1.ListOptions{}))(h.t)
		for _, record := range records.Items {
			if random.IntN(oneIn) == 0 {
				h.note("  %s", record.Name)
				h.checkHarm(harm(&record, random))
			}
		}
	}
}

// loseRecordUnseen leaves no daemon that has seen the record go, while the heartbeats go on.
func (h *hubWorld) loseRecordUnseen() {
	h.publisherLink.HoldWatches()
	service := cache.NewObjectName(h.ns, "moved")
	h.checkHarm(h.server.up().Client.CoreV1().PodTemplates(hub.NamespaceOf(throughHub)).
		Delete(h.t.Context(), hub.ServiceName(service), metav1.DeleteOptions{}))
	h.kill()
}

func (h *hubWorld) deleteRecord(record *corev1.PodTemplate, _ *rand.Rand) error {
	return h.server.up().Client.CoreV1().PodTemplates(record.Namespace).
		Delete(h.t.Context(), record.Name, metav1.DeleteOptions{})
}

// garbleRecord never leaves a valid record with other content, which no reader could tell from the publisher's.
func (h *hubWorld) garbleRecord(record *corev1.PodTemplate, random *rand.Rand) error {
	text := hub.TextOf(record)
	setText := func(text string) func() {
		return func() { record.Template.Spec.Containers[0].Args = []string{text} }
	}
	pick(random, []func(){
		setText(text[:len(text)/2]),
		setText(`{"version":1}`),
		setText(`{"version":1,"drain":{"cluster":"north"}}`),
		// Without its label a record is gone for the readers, and still there for the publisher.
		func() { record.Labels = nil },
	})()
	record.ResourceVersion = ""
	_, err := h.server.up().Client.CoreV1().PodTemplates(record.Namespace).
		Update(h.t.Context(), record, metav1.UpdateOptions{})
	return err
}

func (h *hubWorld) harmLeases() {
	ctx, leases := h.t.Context(), h.server.up().Client.CoordinationV1().Leases(hub.Namespace)
	for _, member := range []string{"west", throughHub} {
		heartbeat := pick(h.random, []string{"", "null", `"{\"version\":"`})
		if heartbeat == "" {
			h.note("  delete that of %s", member)
			h.checkHarm(leases.Delete(ctx, member, metav1.DeleteOptions{}))
			continue
		}
		h.note("  the heartbeat of %s is %s", member, heartbeat)
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"svcbridge.io/heartbeat":%s}}}`, heartbeat)
		_, err := leases.Patch(ctx, member, types.MergePatchType, patch, metav1.PatchOptions{})
		h.checkHarm(err)
	}
}
