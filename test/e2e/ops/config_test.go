package ops

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const configErrors = "svcbridge_remote_config_errors"

// configMap is a site's file of --config, in a folder that is updated as a ConfigMap's volume is.
type configMap struct {
	volume *site
	// fixed are the lines that every version starts with.
	fixed string
}

func (s *site) newConfigMap(settings string) configMap {
	return configMap{
		volume: &site{t: s.t, remotes: s.t.TempDir()},
		fixed:  "apiVersion: svcbridge.io/v1\nkind: Config\nmirror: {selector: test=" + s.ns + "}\n" + settings + "\n",
	}
}

func (c configMap) set(format string, args ...any) {
	c.volume.mount(files{"config.yaml": c.fixed + fmt.Sprintf(format, args...)})
}

func (c configMap) flag() string { return "--config=" + filepath.Join(c.volume.remotes, "config.yaml") }

func TestRemotesFollowTheConfigFile(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	web := s.export("web", "10.1.0.1", "10.2.0.1")
	east := "remotes: [{name: east, kubeconfig: " + rig.Reader(s.east).Kubeconfig + "}]\n"
	config := s.newConfigMap("instance: " + s.Name)
	config.set("")
	d := s.Start(config.flag())

	t.Log("a remote is added, and its options change")
	config.set("%s", east)
	s.mirrors("web", "10.1.0.1", "10.2.0.1")
	config.set("%sremoteDefaults: {allowedCIDRs: [10.1.0.0/16]}", east)
	s.mirrors("web", "10.1.0.1")

	t.Log("a broken edit is reported, and the last good version stays in use")
	config.set("remotes:\n- {name: east, adresses: nodeport}")
	lab.Eventually(t, d.HasMetric(1, configErrors))
	lab.Check(t, sourceSays(d, "local", "config.yaml:6: remotes[0].adresses")())
	lab.Check(t, d.HasLogged("config.yaml:6: remotes[0].adresses")())
	restart := lab.Svcbridge(t, append([]string{"run"}, s.Args(config.flag())...)...)
	expect(t, restart, 2, "config.yaml:6: remotes[0].adresses")
	s.east.SetAddresses(web, "10.1.0.2", "10.2.0.2")
	s.mirrors("web", "10.1.0.2")

	t.Log("so is an edit that needs a restart")
	config.set("%sworkers: 3", east)
	lab.Eventually(t, sourceSays(d, "local", "workers", "restart"))
	lab.Check(t, d.HasMetric(1, configErrors)())
	s.east.SetAddresses(web, "10.1.0.3", "10.2.0.3")
	s.mirrors("web", "10.1.0.3")

	t.Log("the commands read the file too")
	command := func(name string, args ...string) lab.Result {
		usual := []string{name, "--kubeconfig=" + s.Account.Kubeconfig, config.flag()}
		return lab.Svcbridge(t, append(usual, args...)...)
	}
	expect(t, command("verify"), 3, "web-east")
	expect(t, command("verify", "--allowed-cidrs=east=10.1.0.0/16"), 0)
	expect(t, command("check"), 0, "connected to "+s.east.Config.Host)

	t.Log("a remote that is removed keeps its Services until they are pruned")
	config.set("")
	lab.Eventually(t, rig.HasState(d, s.origin("web"), plan.StateOrphaned))
	lab.Eventually(t, d.HasMetric(0, configErrors))
	s.mirrors("web", "10.1.0.3")
	expect(t, command("prune", "--source=east", "--yes"), 0, "web-east")
	lab.Check(t, s.west.HasNoService(s.ns, "web-east")())
}

func TestALinkedRemoteChangesItsAddressesWithoutAGap(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Installation = rig.New(t, s.west, "clusterset")
	web := s.east.CreateService(s.ns, "web", lab.WithLabel("test", s.ns), lab.WithType(corev1.ServiceTypeLoadBalancer))
	s.east.SetAddresses(web, "10.1.0.1")
	s.east.SetIngress(s.ns, "web", corev1.LoadBalancerIngress{IP: "192.0.2.1"})
	config := s.newConfigMap("controllers: [mirror, clusterset]\nclusterName: west\n" +
		"clusterset: {globalSelector: test=" + s.ns + "}\nremoteKubeconfigDir: " + s.remotes)
	config.set("remotes: [{name: east}]")
	d := s.Start(config.flag())
	lab.Eventually(t, sourceSays(d, "local", "remotes[0].name", "svcbridge link"))
	s.connect()

	services := []string{"web-east", "web-global"}
	leadTo := func(address string) {
		t.Helper()
		for _, name := range services {
			lab.Eventually(t, s.west.HasAddresses(s.ns, name, address))
		}
	}
	identities := func() (text string) {
		for _, name := range services {
			svc := s.west.Service(s.ns, name)
			text += fmt.Sprintln(svc.UID, svc.Spec.ClusterIP)
		}
		return text
	}
	leadTo("10.1.0.1")
	before, expectNoGap := identities(), s.watchReadyEndpoints(services)

	config.set("remotes: [{name: east, addresses: external}]")
	leadTo("192.0.2.1")
	// An entry may also name the kubeconfig that the link has put into the folder.
	config.set("remotes: [{name: east, kubeconfig: %s}]", filepath.Join(s.remotes, "east"))
	leadTo("10.1.0.1")

	expectNoGap()
	lab.Check(t, d.HasMetric(0, configErrors)())
	if after := identities(); after != before {
		t.Errorf("the Services were\n%sand are\n%s", before, after)
	}
}

// watchReadyEndpoints returns a function that replays every change of a slice since, and fails the
// test if one left a Service without a ready endpoint.
func (s *site) watchReadyEndpoints(services []string) (expectNoGap func()) {
	t, client := s.t, s.west.Client.DiscoveryV1().EndpointSlices(s.ns)
	list := lab.Must(client.List(t.Context(), metav1.ListOptions{}))(t)
	changes := lab.Must(client.Watch(t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion}))(t)
	present := map[string]*discoveryv1.EndpointSlice{}
	for i := range list.Items {
		present[list.Items[i].Name] = &list.Items[i]
	}
	return func() {
		defer changes.Stop()
		// The watch has shown every earlier change once it shows this marker.
		s.west.SetAddresses(s.west.CreateService(s.ns, "marker", lab.Headless))
		for change := range changes.ResultChan() {
			changed := change.Object.(*discoveryv1.EndpointSlice)
			if meta.ServiceOf(changed).Name == "marker" {
				return
			}
			present[changed.Name] = changed
			if change.Type == watch.Deleted {
				delete(present, changed.Name)
			}
			ready := map[string]int{}
			for _, slice := range present {
				ready[meta.ServiceOf(slice).Name] += meta.CountReady([]*discoveryv1.EndpointSlice{slice})
			}
			for _, name := range services {
				if ready[name] == 0 {
					t.Errorf("%s had no ready endpoint after %s was %s", name, changed.Name, change.Type)
				}
			}
		}
		t.Fatal("the watch ended early, so a gap may have gone unseen")
	}
}

func TestCheckReadsTheConfigFileOfTheDeployment(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	reader := rig.Reader(s.east)
	s.west.ApplyYAML(fmt.Sprintf(deployment, s.Name, "--config=/etc/files/config.yaml", ""))
	check := func(lines ...string) lab.Result {
		s.west.Kubectl("delete", "secret", s.Name, "-n", rig.Namespace, "--ignore-not-found")
		s.west.Kubectl("create", "secret", "generic", s.Name, "-n", rig.Namespace,
			"--from-file=east="+reader.Kubeconfig,
			"--from-file=config.yaml="+write(t, s.newConfigMap(strings.Join(lines, "\n")).fixed))
		return lab.Svcbridge(t, "check", "--kubeconfig", s.west.Kubeconfig, "--deployment", s.Name)
	}
	for _, path := range []string{"east", "/etc/files/east"} {
		expect(t, check("remotes: [{name: east, kubeconfig: "+path+"}]"), 0, "connected to "+s.east.Config.Host)
	}
	expect(t, check("createNamespaces: true"), 1, "may not create namespaces")
	expect(t, check("wokers: 1"), 1, "/etc/files/config.yaml:4: wokers")

	t.Log("the file can't name one of the caller's")
	for _, path := range []string{reader.Kubeconfig, strings.Repeat("../", 10) + reader.Kubeconfig} {
		expect(t, check("remotes: [{name: east, kubeconfig: "+path+"}]"), 1, "can't read "+reader.Kubeconfig)
	}
}
