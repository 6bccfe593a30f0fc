package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// hubServices has each Service that west makes from east's records, with its ready addresses.
var hubServices = map[string][]string{
	"web-east": {"10.1.0.1", "10.1.0.2", "fd00:1::1"}, "db-east": {"10.1.1.1"}, "alias-east": nil,
	"balanced-east": {"10.1.4.1"}, "on-nodes-east": {"10.1.5.1"}, "search-global": {"10.1.2.1"},
	// The hub has drained east, so only west serves.
	"queue-global": {"10.2.3.1"},
}

func TestUpgradeWithAHub(t *testing.T) {
	if *record && *releaseFormat == hubFormat && !t.Run("record", recordHub) {
		return
	}
	w := newHubWorld(t)
	w.west.CreateNamespace(hubNamespace)
	w.west.CreateNamespace(eastRecords)
	w.restore(w.west, "hub.yaml", w.hubPlaceholders())
	w.west.CreateServing(shop, "queue", []string{"10.2.3.1"}, lab.WithLabel("svcbridge.io/global", "true"))
	w.account = lab.Must(rig.NewAccount(t.Context(), w.west.Cluster, "default", "clusterset"))(t)
	member := lab.Must(rig.Enrol(t.Context(), w.west.Cluster, "west"))(t)
	startReader := func(args ...string) *lab.TestDaemon {
		// With so short a hold, a Service that seemed to be gone would be removed while the test looks.
		return lab.NewDaemon(t, append([]string{
			"--kubeconfig=" + w.account.Kubeconfig, "--leader-elect=false", "--controllers=mirror,clusterset",
			"--cluster-name=west", "--hub-kubeconfig=" + member.Kubeconfig, "--mirror-copy-labels=team",
			"--removal-hold=1ms",
		}, args...)...)
	}
	stopRenewing := w.renewLease()
	defer stopRenewing()

	t.Log("today's reader makes Services from the stored records")
	reader := startReader()
	w.expectHubServices(reader)

	t.Log("what a later release has stored removes nothing")
	checkGaps := w.watchForGaps()
	reader = w.refuseLaterVersions(reader, startReader)
	checkGaps()
	reader.Terminate()

	t.Log("the records also have the addresses of a load balancer and a Node")
	reader = startReader("--remote-addresses=east=external")
	lab.Eventually(t, w.west.HasAddresses(shop, "balanced-east", balancer.IP))
	lab.Eventually(t, w.west.HasAddresses(shop, "on-nodes-east", "10.1.100.1"))
	reader.Terminate()

	t.Log("today's publisher takes the records over")
	stopRenewing()
	w.takeOverRecords()
}

// hasEast is the condition that the status has east as a member of the hub, and that it passes a check.
func (w *world) hasEast(d *lab.TestDaemon, passes func(report.SourceStatus) bool) func() error {
	return func() error {
		status, err := rig.Status(w.t.Context(), d.Daemon)
		if err == nil && !slices.ContainsFunc(status.Sources, func(s report.SourceStatus) bool {
			return s.Name == "east" && s.Hub == "hub" && passes(s)
		}) {
			return fmt.Errorf("east is not as expected among %+v", status.Sources)
		}
		return err
	}
}

func (w *world) expectHubServices(d *lab.TestDaemon) {
	t := w.t
	drains := []report.Drain{{Namespace: depot}, {Namespace: shop, Name: "queue", Source: "east", Hub: true}}
	slices.SortFunc(drains, report.CompareDrains)
	// Each drain has a warning. Any record that can't be read, such as the removal, would give one more.
	lab.Eventually(t, w.hasEast(d, func(s report.SourceStatus) bool {
		return s.Healthy && len(s.Warnings) == len(drains) &&
			slices.Equal(slices.SortedFunc(slices.Values(s.Drains), report.CompareDrains), drains)
	}))
	for name, addresses := range hubServices {
		lab.Eventually(t, w.west.HasAddresses(shop, name, addresses...))
	}
	lab.Eventually(t, rig.IsIdle(d, len(hubServices)))
	for _, svc := range w.get(w.west, "-n", shop, "services", "-l", "svcbridge.io/controller") {
		if _, expected := hubServices[svc.GetName()]; !expected {
			t.Errorf("no record calls for the Service %s", svc.GetName())
		}
	}
	web, db := w.west.Service(shop, "web-east"), w.west.Service(shop, "db-east")
	got := []any{
		web.Labels["team"], web.Spec.Ports[0].Name, web.Spec.Ports[0].Port, web.Annotations["svcbridge.io/cluster-id"],
		db.Spec.ClusterIP, *w.west.Slices(shop, db.Name)[0].Endpoints[0].Hostname,
		w.west.Service(shop, "alias-east").Spec.ExternalName,
	}
	want := []any{
		"front", "http", int32(80), w.hubPlaceholders()["EAST_ID"], corev1.ClusterIPNone, "db-0", "alias.example",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the mirrors differ from their records (-want +got):\n%s", diff)
	}
}

// refuseLaterVersions shows them to a running reader and to one that has never seen anything else. It puts the
// recorded bytes back, and returns the reader that then runs.
func (w *world) refuseLaterVersions(d *lab.TestDaemon, start func(...string) *lab.TestDaemon) *lab.TestDaemon {
	t := w.t
	const complaint = "format version 2"
	isWarnedOf := func(s report.SourceStatus) bool {
		return s.Healthy && strings.Contains(strings.Join(s.Warnings, "\n"), complaint)
	}
	// A reader that ignored the version would take each of these for a removal.
	recorded := map[string]string{}
	for _, name := range []string{"service.shop.web", "export.shop.search", w.sliceRecordOf("db")} {
		recorded[name] = w.setRecord(name, `{"version":2,"removed":true}`)
	}
	lab.Eventually(t, w.hasEast(d, isWarnedOf))
	d.Terminate()
	d = start()
	lab.Eventually(t, w.hasEast(d, isWarnedOf))
	lab.Eventually(t, rig.HasRow(d, "east/shop/balanced", plan.StateSynced))
	lab.Eventually(t, rig.IsIdle(d, len(hubServices)))
	d.Terminate()
	for name, text := range recorded {
		w.setRecord(name, text)
	}

	// A later release may keep its records elsewhere, so one that is missing says nothing.
	heartbeat := lab.Must(w.heartbeat())(t)
	w.setHeartbeat(strings.Replace(heartbeat, `"version":1`, `"version":2`, 1))
	records, web := w.west.Client.CoreV1().PodTemplates(eastRecords), lab.Must(w.record("service.shop.web"))(t)
	lab.Check(t, records.Delete(t.Context(), web.Name, metav1.DeleteOptions{}))
	d = start()
	lab.Eventually(t, w.hasEast(d, func(s report.SourceStatus) bool {
		return !s.Healthy && strings.Contains(s.Reason, complaint)
	}))
	web.ResourceVersion = ""
	lab.Must(records.Create(t.Context(), web, metav1.CreateOptions{}))(t)
	w.setHeartbeat(heartbeat)
	w.expectHubServices(d)
	return d
}

func (w *world) sliceRecordOf(service string) string {
	for _, record := range w.get(w.west, "-n", eastRecords, "podtemplates") {
		if strings.HasPrefix(record.GetName(), "slice."+shop+"."+service+".") {
			return record.GetName()
		}
	}
	w.t.Fatalf("the fixture has no slice of %s", service)
	return ""
}

// takeOverRecords starts today's publisher on the recorded sources. It must only finish the removal, and
// write a new mark.
func (w *world) takeOverRecords() {
	t := w.t
	w.restore(w.east, "hub-sources.yaml", nil)
	w.east.SetIngress(shop, "balanced", balancer)
	w.matchCreationTimes()
	member := lab.Must(rig.Enrol(t.Context(), w.west.Cluster, "east"))(t)
	requests, recorded := w.west.Audit(member), lab.Must(w.heartbeat())(t)

	d := w.startPublisher(member.Kubeconfig)
	lab.Eventually(t, func() error {
		if now, _ := w.heartbeat(); now == recorded {
			return fmt.Errorf("the heartbeat is still %s", now)
		}
		return w.heartbeatNamesMark()
	})
	lab.Eventually(t, rig.IsIdle(d, 1))
	var writes []string
	for _, request := range requests().Writes() {
		if request.Resource == "podtemplates" {
			writes = append(writes, request.Verb+" "+request.Name)
		}
	}
	slices.Sort(writes)
	if diff := cmp.Diff([]string{"delete " + removedRecord, "update mark"}, slices.Compact(writes)); diff != "" {
		t.Errorf("the publisher's writes of records (-want +got):\n%s", diff)
	}

	// This tells records that were taken over from ones that were only left alone.
	w.east.SetAddresses(w.east.Service(shop, "db"), "db-0=10.1.1.2")
	lab.Eventually(t, w.recordContains(w.sliceRecordOf("db"), "10.1.1.2"))
}
