package mirror_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestFollowsTwoRemotesInBothLayouts(t *testing.T) {
	for _, layout := range []string{"own namespace", "one namespace"} {
		t.Run(layout, func(t *testing.T) {
			s := newScene(t)
			args := []string{"--remote-kubeconfig=north=" + rig.Reader(s.north).Kubeconfig}
			home, fromEast, fromNorth := s.ns, "web-east", "web-north"
			if layout == "one namespace" {
				home = lab.NewNamespace(s.west)
				fromEast = "east-" + s.ns + "-73736d-web"
				fromNorth = "n-" + s.ns + "-73736d-web"
				args = append(args, "--mirror-namespace", home, "--mirror-prefix", "north=n")
			}
			s.start(args...)

			// East's slices come from Pods, and north's are written by hand.
			pod := func(name, ip string) lab.Pod {
				return lab.Pod{Namespace: s.ns, Name: name, IP: ip, Labels: map[string]string{"app": "web"}}
			}
			s.east.CreatePod(pod("web-1", "10.1.0.1"))
			s.east.CreateService(s.ns, "web", s.exported, lab.WithSelector("app", "web"))
			s.north.SetAddresses(s.north.CreateService(s.ns, "web", s.exported), "10.2.0.1")
			s.await(s.west.HasAddresses(home, fromEast, "10.1.0.1"), s.west.HasAddresses(home, fromNorth, "10.2.0.1"))
			mirror := s.west.Service(home, fromEast)
			lab.Check(t, equal("labels", mirror.Labels, map[string]string{
				"app.kubernetes.io/managed-by": "svcbridge", "svcbridge.io/instance": s.Name,
				"svcbridge.io/controller": "mirror",
				"svcbridge.io/source":     "east", "mirrored-svc": "true", "mirror-svc-prefix-sync": "east",
			}))
			lab.Check(t, equal("origin", mirror.Annotations["svcbridge.io/origin"], s.origin("web")))
			slice := s.west.Slices(home, fromEast)[0]
			if e := slice.Endpoints[0]; e.NodeName != nil || e.TargetRef != nil ||
				!metav1.IsControlledBy(&slice, mirror) {
				t.Errorf("the slice names a remote node or Pod, or lacks its owner: %v", &slice)
			}

			s.east.CreatePod(pod("web-2", "10.1.0.2"))
			s.await(s.west.HasAddresses(home, fromEast, "10.1.0.1", "10.1.0.2"))
			s.east.SetPodReady(s.ns, "web-1", false)
			s.await(s.west.HasAddresses(home, fromEast, "10.1.0.2"))

			port := lab.TCP("api", 443, 8443)
			s.east.EditService(s.ns, "web", lab.WithPorts(port))
			s.await(s.west.HasService(home, fromEast, hasPorts(port), isSame(mirror)), func() error {
				var ports []string
				for _, slice := range s.west.Slices(home, fromEast) {
					for _, p := range slice.Ports {
						ports = append(ports, fmt.Sprint(*p.Name, *p.Port))
					}
				}
				return equal("slice ports", ports, []string{"api8443"})
			})

			s.east.EditService(s.ns, "web", lab.WithoutLabel("export"))
			s.await(s.west.HasNoService(home, fromEast), s.west.HasAddresses(home, fromNorth, "10.2.0.1"))
			s.north.DeleteService(s.ns, "web")
			s.await(s.west.HasNoService(home, fromNorth))
		})
	}
}

func TestSlicesWrittenBeforeTheExportAreFound(t *testing.T) {
	s := newScene(t)
	web := s.east.CreateService(s.ns, "web")
	s.east.SetAddresses(web, "10.1.0.1")
	other := s.export("other", "10.1.0.9")
	s.start()
	s.await(s.mirrors("other", "10.1.0.9"))

	s.east.EditService(s.ns, "web", s.exported)
	s.await(s.mirrors("web", "10.1.0.1"))

	// A slice that is given to another Service leaves the first one.
	s.east.PutSlice(lab.Slice(other, "web", "10.1.0.1"))
	s.await(s.mirrors("web"), s.mirrors("other", "10.1.0.1", "10.1.0.9"))
}

func TestCarriesEveryKindOfService(t *testing.T) {
	s := newScene(t)
	named := corev1.ServicePort{
		Name: "grpc", Port: 90, Protocol: corev1.ProtocolTCP, TargetPort: intstr.FromString("rpc"),
		AppProtocol: ptr.To("kubernetes.io/h2c"),
	}
	sctp := corev1.ServicePort{Name: "sig", Port: 99, Protocol: corev1.ProtocolSCTP, TargetPort: intstr.FromInt32(99)}
	ports := []corev1.ServicePort{lab.TCP("dns-tcp", 53, 5353), lab.UDP("dns-udp", 53, 5354), named, sctp}
	s.east.CreateService(s.ns, "lb", s.exported, lab.WithPorts(ports...), func(svc *corev1.Service) {
		svc.Spec.Type, svc.Spec.SessionAffinity = corev1.ServiceTypeLoadBalancer, corev1.ServiceAffinityClientIP
		svc.Spec.InternalTrafficPolicy = ptr.To(corev1.ServiceInternalTrafficPolicyLocal)
		svc.Spec.ExternalIPs = []string{"192.0.2.7"}
	})
	s.east.CreateService(s.ns, "alias", s.exported, func(svc *corev1.Service) {
		svc.Spec.Type, svc.Spec.ExternalName = corev1.ServiceTypeExternalName, "db.example"
	})
	dual := s.east.CreateService(s.ns, "dual", s.exported, lab.DualStack)
	s.east.PutSlice(lab.Slice(dual, "v4", "10.1.0.1"))
	s.east.PutSlice(lab.Slice(dual, "v6", "fd00:1::1"))
	s.east.SetAddresses(s.east.CreateService(s.ns, "db", s.exported, lab.Headless), "db-0=10.1.0.5")
	daemon := s.start()

	s.await(
		s.west.HasService(s.ns, "lb-east", hasPorts(ports...), func(svc *corev1.Service) error {
			return equal("spec",
				fmt.Sprint(svc.Spec.Type, " ", svc.Spec.SessionAffinity, " ", *svc.Spec.InternalTrafficPolicy, " ",
					svc.Spec.ExternalIPs), "ClusterIP ClientIP Cluster []")
		}),
		s.west.HasService(s.ns, "alias-east", func(svc *corev1.Service) error {
			return equal("name", svc.Spec.ExternalName, "db.example")
		}),
		s.mirrors("dual", "10.1.0.1", "fd00:1::1"),
		s.mirrors("db", "10.1.0.5"),
	)
	lab.Check(t, equal("hostname", s.west.Slices(s.ns, "db-east")[0].Endpoints[0].Hostname, ptr.To("db-0")))
	lab.Check(t, equal("clusterIP", s.west.Service(s.ns, "db-east").Spec.ClusterIP, "None"))

	// 53/UDP changes without 53/TCP, and a second family goes in place.
	ports[1] = lab.UDP("dns-udp", 53, 5355)
	s.east.EditService(s.ns, "lb", lab.WithPorts(ports...))
	before := s.west.Service(s.ns, "dual-east")
	s.east.EditService(s.ns, "dual", func(svc *corev1.Service) {
		svc.Spec.IPFamilyPolicy = ptr.To(corev1.IPFamilyPolicySingleStack)
	})
	s.await(s.west.HasService(s.ns, "lb-east", hasPorts(ports...)), s.mirrors("dual", "10.1.0.1"),
		s.west.HasService(s.ns, "dual-east", isSame(before)))

	// No default of the API server may look like a difference.
	daemon.Terminate()
	requests := s.Audit()
	s.await(rig.IsIdle(s.start(), 4))
	lab.Check(t, equal("writes", summary(requests().Writes()), nil))
}

func TestTakesOnlyTheFamiliesThatTheClusterHas(t *testing.T) {
	s := newScene(t)
	six := func(svc *corev1.Service) { svc.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol} }
	dual := s.east.CreateService(s.ns, "dual", s.exported, lab.DualStack, six)
	s.east.PutSlice(lab.Slice(dual, "v4", "10.1.0.1"))
	s.east.PutSlice(lab.Slice(dual, "v6", "fd00:1::1"))
	s.east.SetAddresses(s.east.CreateService(s.ns, "six", s.exported, six), "fd00:1::2")
	s.start()
	s.await(s.mirrors("six", "fd00:1::2"))

	daemon := rig.New(t, s.north).
		Start("--mirror-selector=export="+s.Name, "--remote-kubeconfig=east="+s.reader.Kubeconfig)
	s.await(
		s.north.HasAddresses(s.ns, "dual-east", "10.1.0.1"),
		rig.HasState(daemon, s.origin("dual"), plan.StateSynced),
		rig.HasRow(daemon, s.origin("six"), plan.StateBlocked, rig.Problem("Rejected", "IPv6")),
	)
}

func TestHeadlessFlip(t *testing.T) {
	s := newScene(t)
	s.export("web", "10.1.0.1")
	link := s.east.NewLink(s.reader)
	s.startVia(link.Kubeconfig)
	s.await(s.mirrors("web", "10.1.0.1"))

	for _, headless := range []bool{true, false} {
		// The daemon sees only the outcome, not the deletion on the way.
		link.HoldWatches()
		s.east.DeleteService(s.ns, "web")
		edits := []lab.ServiceEdit{s.exported}
		if headless {
			edits = append(edits, lab.Headless)
		}
		s.east.CreateService(s.ns, "web", edits...)
		link.ExpireWatches()
		s.await(s.west.HasService(s.ns, "web-east", func(svc *corev1.Service) error {
			return equal("headless", svc.Spec.ClusterIP == "None", headless)
		}), func() error {
			slices := s.west.Slices(s.ns, "web-east")
			if len(slices) != 1 || !metav1.IsControlledBy(&slices[0], s.west.Service(s.ns, "web-east")) {
				return fmt.Errorf("the new Service doesn't own one slice: %v", slices)
			}
			_, marked := slices[0].Labels[corev1.IsHeadlessService]
			return equal("the slice's headless label", marked, headless)
		}, s.mirrors("web", "10.1.0.1"))
	}
}

func TestServiceStaysWhileItsReplacementIsRefused(t *testing.T) {
	s := newScene(t)
	s.export("web", "10.1.0.1")
	daemon := s.start()
	s.await(s.mirrors("web", "10.1.0.1"))
	daemon.Terminate()
	before := s.west.Service(s.ns, "web-east")
	s.east.DeleteService(s.ns, "web")
	s.east.PutSlice(lab.Slice(s.east.CreateService(s.ns, "web", s.exported, lab.Headless), "new", "10.1.0.1"))

	link := s.west.NewLink(s.Account)
	link.Intercept(lab.Deny(http.MethodPost, "/services"))
	daemon = s.start("--kubeconfig", link.Kubeconfig)
	s.await(rig.HasRow(daemon, s.origin("web"), plan.StateDegraded, rig.Problem("Forbidden")),
		s.west.HasService(s.ns, "web-east", isSame(before)), s.mirrors("web", "10.1.0.1"))

	link.Heal()
	s.await(s.west.HasService(s.ns, "web-east", func(svc *corev1.Service) error {
		return equal("ClusterIP", svc.Spec.ClusterIP, corev1.ClusterIPNone)
	}))
}

func TestLargeServiceCostsOneWritePerChange(t *testing.T) {
	s := newScene(t)
	var addresses []string
	for i := range 1200 {
		addresses = append(addresses, fmt.Sprintf("10.1.%d.%d", i/200, i%200+1))
	}
	big := s.export("big", addresses[:1000]...)
	s.east.PutSlice(lab.Slice(big, "rest", addresses[1000:]...))
	daemon := s.start()
	s.await(s.mirrors("big", addresses...), rig.IsIdle(daemon, 1))

	local, remote := s.Audit(), s.east.Audit(s.reader)
	s.east.EditSlice(s.ns, "rest", func(slice *discoveryv1.EndpointSlice) {
		slice.Endpoints[199].Conditions.Ready = ptr.To(false)
	})
	s.await(s.mirrors("big", addresses[:1199]...), rig.IsIdle(daemon, 2))
	daemon.Terminate()
	if got := local(); len(got.Writes()) != 1 || len(got.Writes().Verbs("update").On("endpointslices")) != 1 ||
		len(got.Reads())+len(remote().Reads()) != 0 {
		t.Errorf("want one update of a slice and no read, got at home:\n%v\nand at the remote:\n%v", got, remote())
	}
}

func TestLongNamesStayDistinct(t *testing.T) {
	s := newScene(t)
	stem := strings.Repeat("a", 62)
	s.export(stem+"x", "10.1.0.1")
	s.export(stem+"y", "10.1.0.2")
	daemon := s.start()
	s.await(rig.IsIdle(daemon, 2))
	services := lab.Must(rig.Status(t.Context(), daemon.Daemon))(t).Services
	s.await(s.west.HasAddresses(s.ns, services[0].Name, "10.1.0.1"),
		s.west.HasAddresses(s.ns, services[1].Name, "10.1.0.2"))
}

func TestCopiedKeysFollowAndOthersStay(t *testing.T) {
	s := newScene(t)
	s.east.CreateService(s.ns, "web", s.exported, lab.WithLabel("team", "shop"), lab.WithLabel("tier", "1"),
		lab.WithAnnotation("example.com/owner", "shop"), lab.WithAnnotation("meta.helm.sh/release-name", "web"))
	s.start("--mirror-copy-labels=te*", "--mirror-copy-annotations=*")
	keys := func(want string) func() error {
		return s.west.HasService(s.ns, "web-east", func(svc *corev1.Service) error {
			return equal("keys", fmt.Sprint([]string{
				svc.Labels["team"], svc.Labels["tier"], svc.Labels["theirs"],
				svc.Annotations["example.com/owner"], svc.Annotations["meta.helm.sh/release-name"],
			}, svc.Finalizers), want)
		})
	}
	s.await(keys("[shop   shop ] []"))

	s.west.EditService(s.ns, "web-east", lab.WithLabel("theirs", "kept"), func(svc *corev1.Service) {
		svc.Finalizers = []string{"example.com/keep"}
	})
	s.east.EditService(s.ns, "web", lab.WithoutLabel("team"), func(svc *corev1.Service) { svc.Annotations = nil })
	s.await(keys("[  kept  ] [example.com/keep]"))
	s.west.EditService(s.ns, "web-east", func(svc *corev1.Service) { svc.Finalizers = nil })
}

func TestExportAsRenames(t *testing.T) {
	s := newScene(t)
	s.export("web", "10.1.0.1")
	daemon := s.start()
	s.await(s.mirrors("web", "10.1.0.1"))

	s.east.EditService(s.ns, "web", lab.WithAnnotation("svcbridge.io/export-as", "Not a name"))
	s.await(rig.HasRow(daemon, s.origin("web"), plan.StateDegraded, rig.Problem("Invalid", "export-as")),
		s.mirrors("web", "10.1.0.1"))
	s.east.EditService(s.ns, "web", lab.WithAnnotation("svcbridge.io/export-as", "shop"))
	s.await(s.mirrors("shop", "10.1.0.1"), s.west.HasNoService(s.ns, "web-east"))
}

func TestOldNameStaysUntilTheNewOneHasEndpoints(t *testing.T) {
	s := newScene(t)
	web := s.export("web", "10.1.0.1")
	link := s.west.NewLink(s.Account)
	daemon := s.start("--kubeconfig", link.Kubeconfig)
	s.await(s.mirrors("web", "10.1.0.1"))

	link.Intercept(lab.Reject(http.MethodPost, "/endpointslices"))
	s.east.EditService(s.ns, "web", lab.WithAnnotation("svcbridge.io/export-as", "shop"))
	s.await(rig.HasRow(daemon, s.origin("web"), plan.StateDegraded, rig.Problem("Rejected")))
	lab.Check(t, s.mirrors("web", "10.1.0.1")())
	link.Heal()
	s.east.SetAddresses(web, "10.1.0.2")
	s.await(s.mirrors("shop", "10.1.0.2"), s.west.HasNoService(s.ns, "web-east"))
}

func TestLinksInBothDirectionsDoNotLoop(t *testing.T) {
	s := newScene(t)
	s.export("web", "10.1.0.1")
	s.start("--mirror-copy-labels=*")
	s.await(s.mirrors("web", "10.1.0.1"))
	s.west.SetAddresses(s.west.CreateService(s.ns, "api", s.exported), "10.0.0.1")

	back := rig.New(t, s.east).
		Start("--mirror-selector=export="+s.Name, "--remote-kubeconfig=west="+rig.Reader(s.west).Kubeconfig)
	s.await(s.east.HasAddresses(s.ns, "api-west", "10.0.0.1"), rig.IsIdle(back, 1))
	lab.Check(t, s.east.HasNoService(s.ns, "web-east-west")())
}

func TestDroppedAddressIsReportedOnce(t *testing.T) {
	s := newScene(t)
	web := s.export("web", "10.1.0.1", "10.9.0.1")
	daemon := s.start("--allowed-cidrs=east=10.1.0.0/16,fd00::/8")
	s.await(s.mirrors("web", "10.1.0.1"),
		rig.HasRow(daemon, s.origin("web"), plan.StateDegraded, rig.Problem("AddressDropped", "10.9.0.1")))
	s.east.SetAddresses(web, "10.1.0.2", "10.9.0.1")
	s.await(s.mirrors("web", "10.1.0.2"), s.hasEvents(s.ns, "AddressDropped", s.origin("web"), 1),
		daemon.HasMetric(1, "svcbridge_problems_total", "reason=AddressDropped"))
}

func TestDryRunWritesNothing(t *testing.T) {
	s := newScene(t)
	s.export("web", "10.1.0.1")
	requests := s.Audit()
	daemon := s.start("--dry-run", "--leader-elect", "--log-format=json")
	s.await(daemon.HasLogged(`"msg":"Would write"`, `"resource":"services"`, "web-east"),
		daemon.HasLogged("Would write", "endpointslices"))
	daemon.Terminate()
	lab.Check(t, equal("writes", summary(requests().Writes()), nil))
	if _, err := s.west.Client.CoordinationV1().Leases(rig.Namespace).
		Get(t.Context(), "svcbridge-"+s.Name, metav1.GetOptions{}); err == nil {
		t.Error("a dry run joined the election")
	}
}

// A key that failed during the outage would otherwise sit out its backoff.
func TestEveryKeyIsTriedOnceTheLocalServerIsBack(t *testing.T) {
	s := newScene(t)
	web := s.export("web", "10.1.0.1")
	names := append(s.exportMany(9), "web")
	link := s.west.NewLink(s.Account)
	daemon := s.start("--kubeconfig", link.Kubeconfig, "--leader-elect=false")
	s.awaitAll(names)
	s.await(rig.IsIdle(daemon, len(names)))

	link.Refuse()
	s.east.SetAddresses(web, "10.1.0.2")
	s.await(daemon.HasMetric(0, "svcbridge_source_healthy", "source=local"),
		daemon.HasMetricAtLeast(1, "svcbridge_reconciles_total", "result=error"))
	before := daemon.Metrics().Sum("svcbridge_reconciles_total", "result=ok")
	requests := s.Audit()
	link.Heal()
	s.await(s.mirrors("web", "10.1.0.2"), rig.IsIdle(daemon, int(before)+len(names)))
	s.await(func() error { return equal("writes", len(requests().On("endpointslices").Writes()), 1) })
}
