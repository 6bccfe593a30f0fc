package planner

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

func TestAStandbyWithAUDPPortPausesOnce(t *testing.T) {
	udp := func(svc *corev1.Service, _ *mcs.ServiceExport) {
		svc.Spec.Ports[0].Protocol, svc.Annotations[AnnotationInPlace] = corev1.ProtocolUDP, modeStandby
	}
	b := newBench("west", map[string]site{"west": {ready: 1, edit: udp}, "east": {ready: 1, edit: udp}})
	for _, v := range b.in.Views {
		v.Slices[0].Ports[0].Protocol = new(corev1.ProtocolUDP)
	}
	for _, step := range []struct {
		name    string
		after   time.Duration
		restart bool
		serving bool
		wakeIn  time.Duration
	}{
		{"open flows go on", 0, false, true, udpGrace},
		{"the pause", udpGrace, false, false, udpPause},
		{"it stands by again", udpPause, false, true, 0},
		{"and stays so", time.Hour, false, true, 0},
		{"a new daemon may have missed a failback", time.Hour, true, true, udpGrace},
		{"so it pauses too", udpGrace, false, false, udpPause},
	} {
		b.now = b.now.Add(step.after)
		if step.restart {
			b.in.LeadingSince = b.now
		}
		wakeIn := max(0, b.run().WakeAt.Sub(b.now))
		serving := *b.in.Attached[0].Endpoints[0].Conditions.Serving
		if serving != step.serving || wakeIn != step.wakeIn {
			t.Errorf("%s: serving is %t, and the next plan is due in %s", step.name, serving, wakeIn)
		}
	}
}
