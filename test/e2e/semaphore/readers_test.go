package semaphore

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestEndpointsAreKeptLikeASlice(t *testing.T) {
	s := newSite(t, "write-endpoints")
	s.serve(s.east, "web", "10.1.0.1", s.mirrored())
	s.serve(s.east, "old", "10.1.0.5", s.mirrored())
	link := s.east.NewLink(s.reader)
	flags := []string{
		"--mirror-selector=mirror=" + s.ns, "--remote-kubeconfig=east=" + link.Kubeconfig, "--write-endpoints",
	}
	s.command("check", flags, 0)
	daemon := s.Start(append(flags, "--stale-after=1s")...)
	s.await(s.hasEndpoints("web-east", "10.1.0.1:8080"))

	const both = "10.1.0.1:8080 !10.1.0.2:8080"
	s.east.EditSlice(s.ns, "web", func(slice *discoveryv1.EndpointSlice) {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{"10.1.0.2"}, Conditions: discoveryv1.EndpointConditions{Ready: new(false)},
		})
	})
	s.await(s.hasEndpoints("web-east", both))
	for _, harm := range [][]string{
		{"delete", "endpoints", "web-east"},
		{"patch", "endpoints", "web-east", "--type=merge", "-p", `{"subsets":null}`},
		{"patch", "endpoints", "web-east", "--type=merge", "-p", `{"subsets":null,"metadata":{"labels":null}}`},
	} {
		s.west.Kubectl(append([]string{"-n", s.ns}, harm...)...)
		s.await(s.hasEndpoints("web-east", both), s.hasOnlyOurSlices("web-east"),
			rig.HasState(daemon, "east/"+s.ns+"/web", plan.StateSynced))
	}
	link.Refuse()
	s.await(s.hasEndpoints("web-east", "!10.1.0.1:8080 !10.1.0.2:8080"))
	link.Heal()
	s.east.DeleteService(s.ns, "old")
	s.await(s.hasEndpoints("web-east", both), s.hasEndpoints("old-east", "none"))
	daemon.Terminate()

	requests := s.Audit()
	daemon = s.Start(flags...)
	s.await(rig.IsIdle(daemon, 1))
	daemon.Terminate()
	lab.Check(t, equal(requests().Writes(), nil))
	s.west.Kubectl("-n", s.ns, "delete", "endpoints", "web-east")
	s.command("verify", flags, 3, "web-east", "create endpoints")

	// They go with the flag, and with prune.
	daemon = s.Start(flags...)
	s.await(s.hasEndpoints("web-east", both))
	daemon.Terminate()
	daemon = s.Start(s.plain()...)
	s.await(s.hasEndpoints("web-east", "none"))
	daemon.Terminate()
	daemon = s.Start(flags...)
	s.await(s.hasEndpoints("web-east", both))
	daemon.Terminate()
	s.command("prune", []string{"--all", "--yes"}, 0)
	s.await(s.hasEndpoints("web-east", "none"))
}

func TestALongServicesSliceStartsWithItsNameAndReplacesTheReleasedOne(t *testing.T) {
	s := newSite(t)
	source := strings.Repeat("a", 55)
	name := source + "-east"
	s.serve(s.east, source, "10.1.0.1", s.mirrored())
	daemon := s.Start(s.plain()...)
	s.await(s.leadsTo(name, "10.1.0.1"))
	daemon.Terminate()

	// The release cut the Service's name after 52 characters.
	current := s.west.Slices(s.ns, name)[0]
	released := current.DeepCopy()
	released.Name = fmt.Sprintf("%.52s-%.5x", name, sha256.Sum256([]byte(name+"/IPv4/east/"+s.ns+"/"+source)))
	released.ResourceVersion, released.UID = "", ""
	client := s.west.Client.DiscoveryV1().EndpointSlices(s.ns)
	s.west.DeleteSlice(s.ns, current.Name)
	released = lab.Must(client.Create(t.Context(), released, metav1.CreateOptions{}))(t)
	changes := lab.Must(client.Watch(t.Context(), metav1.ListOptions{ResourceVersion: released.ResourceVersion}))(t)
	defer changes.Stop()

	s.Start(s.plain()...)
	s.await(func() error { return equal(s.west.Slices(s.ns, name)[0].Name[:len(name)], name) })
	first, second := <-changes.ResultChan(), <-changes.ResultChan()
	if added := first.Object.(*discoveryv1.EndpointSlice); first.Type != watch.Added || len(added.Endpoints) != 1 ||
		second.Type != watch.Deleted {
		t.Errorf("got %s of %v, and then %s", first.Type, added, second.Type)
	}
}

func TestACloudControllersStateIsNeverCopied(t *testing.T) {
	s := newSite(t)
	s.serve(s.east, "web", "10.1.0.1", s.mirrored(), lab.WithAnnotation("team", "shop"),
		lab.WithAnnotation("cloud.google.com/neg", `{"ingress":true}`),
		lab.WithAnnotation("cloud.google.com/neg-status", `{"zones":["a"]}`))
	s.Start(s.plain("--mirror-copy-annotations=*")...)
	s.await(s.west.HasService(s.ns, "web-east", func(svc *corev1.Service) error {
		return equal(svc.Annotations["svcbridge.io/owned-annotations"], "team")
	}))
}
