package link

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stesting "k8s.io/client-go/testing"

	"github.com/svcbridge/svcbridge/test/lab"
)

// asFormat2 takes from east's tokens what release 6971a52 didn't write.
func (f *fleet) asFormat2() {
	east := f.clusters["east"]
	for _, token := range east.tokens() {
		delete(token.Annotations, annotationSecret)
		delete(token.Annotations, annotationFingerprint)
		lab.Check(f.t, east.typed.Update(secretsResource, &token, token.Namespace))
	}
}

// second returns the link of another installation in west.
func (f *fleet) second() *Links {
	links := f.links(westReadsEast)
	links.Secret.Name = "second"
	return links
}

func withoutContext(links *Links) *Links {
	links.Pairs[0].To.Config = nil
	return links
}

func (f *fleet) removeWhileWestIsDown(links *Links) Report {
	west := f.clusters["west"]
	west.refuse = func(string, k8stesting.Action) error { return errors.New("it is down") }
	defer func() { west.refuse = nil }()
	return links.Remove(f.t.Context())
}

func TestATokenOfFormat2IsRevokedOnlyByItsOwnLink(t *testing.T) {
	withLink(t, func(f *fleet, token string) {
		ctx := f.t.Context()
		f.expect(f.second().Make(ctx), Added)
		f.asFormat2()
		f.expectNoChange(func() {
			f.expect(f.removeWhileWestIsDown(f.second()), Failed)
			f.expect(withoutContext(f.second()).Remove(ctx), Failed)
			f.expect(withoutContext(f.links(westReadsEast)).Remove(ctx), Failed)
		})
		f.expect(f.second().Remove(ctx), Removed)
		f.expectNoChange(func() {
			f.expect(f.second().Remove(ctx), Unchanged)
			f.expect(f.removeWhileWestIsDown(f.second()), Failed)
		})
		if f.workingToken("west", "east") != token {
			f.t.Error("the first installation has another token")
		}

		f.expect(withoutContext(f.links(westReadsEast)).Remove(ctx), Removed)
		f.expectObjects("east", 0, role)
	})
}

func TestARepeatLetsUnlinkFindATokenOfFormat2WhileItsReaderIsDown(t *testing.T) {
	withLink(t, func(f *fleet, _ string) {
		f.asFormat2()
		f.expect(f.links(westReadsEast).Make(f.t.Context()), Unchanged)
		f.removeWhileWestIsDown(f.links(westReadsEast))
		f.expectObjects("east", 0, role)
	})
}

func TestAProjectedBindingOfFormat2GoesOnlyWithItsOwnLink(t *testing.T) {
	withFleet(t, func(f *fleet) {
		ctx, links := f.t.Context(), f.links(westReadsEast)
		l, released := links.link(links.Pairs[0]), account{reader: "west", projected: true}
		for _, obj := range released.objects(false, l.subject) {
			if obj.GetKind() == "ClusterRoleBinding" {
				f.clusters["east"].applied["clusterrolebindings/"+obj.GetName()] = obj
			}
		}
		kubeconfig := lab.Must(l.kubeconfig(lab.Must(l.from.entry(nil, nil))(f.t), released, ""))(f.t)
		lab.Check(f.t, f.clusters["west"].typed.Add(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: remotesSecret.Namespace, Name: remotesSecret.Name, UID: "stored"},
			Data:       map[string][]byte{"east": kubeconfig},
		}))

		f.expectNoChange(func() { f.expect(f.second().Remove(ctx), Unchanged) })
		f.expect(links.Remove(ctx), Removed)
		f.expectObjects("east", 0)
	})
}

func TestUnlinkLeavesATokenThatWasCopiedFromAnotherInstallation(t *testing.T) {
	for _, isOfFormat2 := range []bool{false, true} {
		withLink(t, func(f *fleet, _ string) {
			if isOfFormat2 {
				f.asFormat2()
			}
			west := f.clusters["west"].typed
			copied := lab.Must(west.Get(secretsResource, remotesSecret.Namespace, remotesSecret.Name))(f.t)
			copied.(*corev1.Secret).Name = f.second().Secret.Name
			lab.Check(f.t, west.Add(copied))

			f.expect(f.second().Remove(f.t.Context()), Removed)
			f.workingToken("west", "east")
		})
	}
}

func TestARepeatedUnlinkWithoutAContextLeavesAnotherInstallationsOnlyLink(t *testing.T) {
	withLink(t, func(f *fleet, _ string) {
		ctx := f.t.Context()
		f.expect(f.second().Make(ctx), Added)
		f.expect(withoutContext(f.links(westReadsEast)).Remove(ctx), Removed)
		f.expectNoChange(func() { f.expect(withoutContext(f.links(westReadsEast)).Remove(ctx), Failed) })
		f.expect(withoutContext(f.second()).Remove(ctx), Removed)
		f.expectObjects("east", 0, role)
	})
}
