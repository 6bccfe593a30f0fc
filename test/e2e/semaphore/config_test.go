package semaphore

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/cli/check"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestTheFileGivesThatToolsServices(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"kubeconfig", "URLs"} {
		t.Run(form, func(t *testing.T) {
			s := newSite(t)
			config := s.config(s.byKubeconfig())
			if form == "URLs" {
				config = s.config(s.byURL(s.reader.Config.CAData))
			}
			s.serve(s.east, "web", "10.1.0.1", s.mirrored(), s.global())
			s.serve(s.west, "web", "10.2.0.1", s.global())
			s.serve(s.east, "db", "10.1.0.2", s.global(), lab.WithLabel("routing", "local-first"))
			db := s.serve(s.west, "db", "10.2.0.2", s.global())
			s.east.CreateService("kube-system", s.ns, s.mirrored())
			daemon := s.Start(config)
			s.await(s.leadsTo(s.flat("aws", "web"), "10.1.0.1"), s.leadsTo(s.flat("gl", "web"), "10.1.0.1", "10.2.0.1"),
				s.leadsTo(s.flat("gl", "db"), "10.2.0.2"), s.leadsTo("aws-kube-system-73736d-"+s.ns),
				s.west.HasService(s.ns, s.flat("aws", "web"), func(svc *corev1.Service) error {
					return equal(svc.Labels["mirrored-svc"]+" "+svc.Labels["mirror-svc-prefix-sync"], "true aws")
				}))
			s.west.SetAddresses(db)
			s.await(s.leadsTo(s.flat("gl", "db"), "10.1.0.2"))
			for _, key := range []string{"global.serviceSync", "localCluster.zones", "resyncPeriod"} {
				lab.Check(t, equal(strings.Count(daemon.Logs(), key), 1))
			}

			// The flags that check prints mean the same as the file.
			s.command("check", []string{config}, 0, "--mirror-prefix=clustera=aws", "--controllers=mirror,clusterset",
				"--cluster-name=west")
			var report check.Report
			lab.Check(t, json.Unmarshal([]byte(s.command("check", []string{config, "-o", "json"}, 0).Stdout), &report))
			s.command("verify", []string{config}, 0, "Services compared: 4")
			s.command("verify", report.Flags, 0, "Services compared: 4")
			// A flag beats the file.
			s.command("verify", []string{config, "--mirror-prefix=clustera=gcp", "--controllers=mirror"}, 3,
				s.flat("gcp", "web"))
		})
	}
}

func TestAnAuthorityThatDoesNotVouchForTheServerIsRefused(t *testing.T) {
	s := newSite(t)
	s.command("check", []string{s.config(s.byURL(s.west.Config.CAData))}, 1, "certificate")
	s.command("check", []string{s.config(s.byURL([]byte("<html>")))}, 1, "holds no PEM certificate")
}

func TestAnExcludedServiceIsInTheStatus(t *testing.T) {
	s := newSite(t)
	s.east.CreateService("kube-system", s.ns, s.mirrored())
	daemon := s.Start(s.plain()...)
	s.await(rig.HasState(daemon, "east/kube-system/"+s.ns, plan.StateSkipped, "--mirror-exclude-namespaces"))
	s.east.CreateService("kube-public", s.ns, s.mirrored())
	s.await(rig.HasState(daemon, "east/kube-public/"+s.ns, plan.StateSkipped, "--mirror-exclude-namespaces"))
}

func TestPodNamesResolveInCoreDNS(t *testing.T) {
	s := newSite(t)
	network := lab.NewNetwork(t)
	network.Join(s.west, lab.DNSOptions{
		Corefile: strings.Replace(lab.DefaultCorefile, "kubeconfig", "endpoint_pod_names\nkubeconfig", 1),
	})
	slice := lab.Slice(s.east.CreateService(s.ns, "db", s.mirrored(), s.global(), lab.Headless), "db", lab.ServerA,
		lab.ServerB)
	for i, pod := range []string{"db-x7k2p", "db-q9z4m"} {
		slice.Endpoints[i].TargetRef = &corev1.ObjectReference{Kind: "Pod", Namespace: s.ns, Name: pod, UID: "remote"}
	}
	s.east.PutSlice(slice)
	s.Start(s.plain("--pod-names", "--controllers=mirror,clusterset", "--cluster-name=west",
		"--global-selector=global="+s.ns)...)
	s.await(network.IsAnsweredBy("db-q9z4m.db-east."+s.ns+".svc.cluster.local:8080", lab.ServerB),
		network.IsAnsweredBy("db-x7k2p.db-global."+s.ns+".svc.cluster.local:8080", lab.ServerA))
}
