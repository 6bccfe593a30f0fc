package ops

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestRemoteIsAddedRotatedBrokenAndRemoved(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	web := s.export("web", "10.1.0.1")
	d := s.start() // which waits for readiness, with no remote
	lab.Eventually(t, d.HasMetric(1, "svcbridge_leader"))

	first, second := rig.Reader(s.east), rig.Reader(s.east)
	s.mount(files{"east": read(t, first.Kubeconfig)})
	s.mirrors("web", "10.1.0.1")

	t.Log("a rotation writes nothing, and the old credential is no longer needed")
	requests, reads := s.Audit(), s.east.Audit(second)
	s.mount(files{"east": read(t, second.Kubeconfig)})
	lab.Eventually(t, func() error { return contains(reads().String(), "services", "endpointslices") })
	lab.Eventually(t, isHealthy(d, "east"))
	s.east.Kubectl("delete", "serviceaccount", "-n", first.Namespace, first.Name)
	lab.Eventually(t, rig.HasState(d, s.origin("web"), plan.StateSynced))
	noWrites(t, requests())
	s.east.SetAddresses(web, "10.1.0.2")
	s.mirrors("web", "10.1.0.2")

	t.Log("a broken file is reported, and the last good one stays in use")
	s.mount(files{"east": "users: [{token: " + second.Config.BearerToken})
	lab.Eventually(t, d.HasMetric(1, "svcbridge_remote_config_errors"))
	lab.Check(t, sourceSays(d, "east", "last good", "not a valid kubeconfig")())
	lab.Check(t, d.HasLogged("east", "not a valid kubeconfig")())
	s.east.SetAddresses(web, "10.1.0.3")
	s.mirrors("web", "10.1.0.3")
	lacks(t, d.Logs()+d.Get("/status")+d.Get("/metrics"), second.Config.BearerToken)

	t.Log("a remote that leaves keeps its mirrors, also across a restart")
	requests = s.Audit()
	s.mount(nil)
	lab.Eventually(t, rig.HasState(d, s.origin("web"), plan.StateOrphaned, "svcbridge prune --source east"))
	lab.Eventually(t, d.HasMetric(0, "svcbridge_remote_config_errors"))
	d.Terminate()
	d = s.start()
	lab.Eventually(t, d.HasMetric(1, "svcbridge_objects", "source=east", "state=orphaned"))
	noWrites(t, requests())

	expect(t, s.prune("--source", "east", "--yes"), 0, "web-east")
	lab.Check(t, s.west.HasNoService(s.ns, "web-east")())
	lab.Eventually(t, func() error {
		if left := d.Metrics().Select("", "source=east"); len(left) > 0 {
			return fmt.Errorf("series are left:\n%s", left)
		}
		return nil
	})
}

func TestKubeconfigsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.export("web", "10.1.0.1")
	reader := rig.Reader(s.east)
	plain := read(t, reader.Kubeconfig)
	asJSON := string(lab.Must(yaml.YAMLToJSON([]byte(plain)))(t))
	replace := func(old, text string) string {
		lab.Check(t, contains(plain, old))
		return strings.Replace(plain, old, text, 1)
	}
	s.mount(files{
		"crlf":           strings.ReplaceAll(plain, "\n", "\r\n"),
		"bom":            "\ufeff" + plain,
		"json.json":      asJSON,
		"bom-json":       "\ufeff" + asJSON,
		"no-current.yml": replace("current-context: east\n", ""),
		"relative": replace("certificate-authority-data: "+
			base64.StdEncoding.EncodeToString(reader.Config.CAData), "certificate-authority: ca.crt"),
		"ca.crt":     string(reader.Config.CAData),
		"token-file": replace("token: "+reader.Config.BearerToken, "tokenFile: secret"),
		"secret":     reader.Config.BearerToken + "\n",
	})
	d := s.start()
	for _, remote := range []string{"crlf", "bom", "json", "bom-json", "no-current", "relative", "token-file"} {
		lab.Eventually(t, s.west.HasAddresses(s.ns, "web-"+remote, "10.1.0.1"))
	}
	lab.Check(t, d.HasMetric(0, "svcbridge_remote_config_errors")())
}

func TestTheLocalClusterIsRefusedAsARemote(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.west.CreateService(s.ns, "web", lab.WithLabel("test", s.ns))
	s.mount(files{"same": read(t, s.Account.Kubeconfig), "disguised": read(t, s.west.NewLink(s.Account).Kubeconfig)})
	requests := s.Audit()
	d := s.start()
	for _, remote := range []string{"same", "disguised"} {
		lab.Eventually(t, sourceSays(d, remote, "is the local cluster"))
		lab.Check(t, d.HasMetric(0, "svcbridge_source_healthy", "source="+remote)())
	}
	noWrites(t, requests())
	result := expect(t, s.check(), 1)
	if n := strings.Count(result.Stdout, "is the local cluster"); n != 2 {
		t.Errorf("check refuses %d remotes, want 2:\n%s", n, result.Stdout)
	}
}

func TestHealthFollowsEachLink(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.export("web", "10.1.0.1")
	reader, revoked := rig.Reader(s.east), rig.Reader(s.east)
	links := map[string]*lab.TestLink{
		"refused": s.east.NewLink(reader), "silent": s.east.NewLink(reader), "forbidden": s.east.NewLink(revoked),
	}
	content := files{"idle": read(t, reader.Kubeconfig)}
	for name, link := range links {
		content[name] = read(t, link.Kubeconfig)
	}
	s.mount(content)
	d := s.start()
	for name := range content {
		lab.Eventually(t, s.west.HasAddresses(s.ns, "web-"+name, "10.1.0.1"))
		lab.Eventually(t, isHealthy(d, name))
	}
	for _, series := range d.Metrics().Select("svcbridge_source_healthy") {
		if len(series.Metric) != 2 { // the name counts
			t.Errorf("%s should have the label source alone", series.Metric)
		}
	}

	requests := s.Audit()
	links["refused"].Refuse()
	links["silent"].Silence()
	// A real loss of permissions, which leaves the open watches running.
	s.east.Kubectl("delete", "clusterrolebinding", lab.BindingName(revoked, "svcbridge-reader"))
	lab.EventuallyWithin(t, 60*time.Second, func() error {
		metrics := d.Metrics()
		var errs []error
		for name := range links {
			errs = append(errs, metrics.Check(0, "svcbridge_source_healthy", "source="+name))
		}
		return errors.Join(errs...)
	})
	lab.Check(t, rig.HasState(d, "forbidden/"+s.ns+"/web", plan.StateWaiting, "forbidden")())
	lab.Check(t, d.Daemon.WaitReady(t.Context()))

	links["refused"].Heal()
	links["silent"].Heal()
	s.east.Grant(revoked, "", "svcbridge-reader")
	for name := range content {
		lab.Eventually(t, isHealthy(d, name))
	}
	// It has had nothing to say for as long as the silent one.
	if d.HasLogged("unhealthy", `"idle"`)() == nil {
		t.Error("the idle remote was flagged")
	}
	noWrites(t, requests())
}

func TestStaleEndpointsStopBeingReady(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.export("web", "10.1.0.1")
	link := s.connect()
	d := s.start("--stale-after=1s")
	s.mirrors("web", "10.1.0.1")
	uid := s.west.Service(s.ns, "web-east").UID

	for _, restart := range []bool{false, true} {
		if restart {
			d.Terminate()
		}
		link.Refuse()
		if restart {
			d = s.start("--stale-after=1s") // and so never loads the source
		}
		s.mirrors("web")
		lab.Eventually(t, rig.HasState(d, s.origin("web"), plan.StateStale))
		if slices := s.west.Slices(s.ns, "web-east"); len(slices) != 1 || len(slices[0].Endpoints) != 1 {
			t.Errorf("the endpoint should stay listed: %+v", slices)
		}
		link.Heal()
		s.mirrors("web", "10.1.0.1")
	}
	if s.west.Service(s.ns, "web-east").UID != uid {
		t.Error("the Service was recreated")
	}
}

func TestOverlappingAddressesAreWarnedOf(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.west.ApplyYAML(`{apiVersion: v1, kind: Node, metadata: {name: ranged}, spec: {podCIDRs: [10.77.1.0/24]}}`)
	s.export("web", "10.77.1.5", "10.96.200.1", "10.77.2.5")
	s.connect()
	d := s.start()
	s.mirrors("web", "10.77.1.5", "10.96.200.1", "10.77.2.5")

	warnings := []string{
		"(10.77.1.5) in this cluster's own pod range (10.77.1.0/24)",
		"(10.96.200.1) in this cluster's own Service range (10.96.0.0/16)",
	}
	lab.Eventually(t, sourceSays(d, "east", warnings...))
	expect(t, lab.Svcbridge(t, "status", "--url", d.URL), 0, warnings...)
	expect(t, s.check(), 0, warnings...)
}

// The folder is read once a second, so ten remotes come and go at a time.
func TestRemotesLeakNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// With the namespace missing, each remote has work and a problem, and leaves no orphan.
	s.east.CreateService(s.ns, "web", lab.WithLabel("test", s.ns))
	kubeconfig := read(t, rig.Reader(s.east).Kubeconfig)
	d := s.start("--mirror-namespace=" + lab.UniqueName("missing"))
	cycle := func(round int) {
		content := files{}
		for i := range 10 {
			content[fmt.Sprintf("leak%d-%d", round%2, i)] = kubeconfig
		}
		s.mount(content)
		lab.Eventually(t, func() error {
			metrics := d.Metrics()
			var errs []error
			for name := range content {
				errs = append(errs, metrics.Check(1, "svcbridge_objects", "source="+name, "state=blocked"))
			}
			return errors.Join(errs...)
		})
	}
	lab.Eventually(t, d.HasMetric(1, "svcbridge_leader"))
	before := d.Metrics()
	for round := range 10 {
		cycle(round)
	}
	s.mount(nil)

	lab.Eventually(t, func() error {
		after := d.Metrics()
		if left := regexp.MustCompile(`.*leak\d.*`).FindAllString(after.String(), 5); left != nil {
			return fmt.Errorf("series are left, such as %q", left)
		}
		// The slack is for scrapes and Events, and far below one for each remote.
		for _, gauge := range []string{"go_goroutines", "process_open_fds"} {
			if was, is := before.Sum(gauge), after.Sum(gauge); is > was+8 {
				return fmt.Errorf("%s went from %v to %v", gauge, was, is)
			}
		}
		return nil
	})
}

func TestAHangingPluginDoesNotBlockItsReplacement(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.export("web", "10.1.0.1")
	hanging := write(t, "the plugin runs while this file exists")
	defer func() { lab.Check(t, os.Remove(hanging)) }()
	s.mount(files{"east": fmt.Sprintf(`
clusters: [{name: east, cluster: {server: %q, insecure-skip-tls-verify: true}}]
contexts: [{name: east, context: {cluster: east, user: east}}]
users:
- name: east
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1
      interactiveMode: Never
      command: sh
      args: [-c, 'echo "plugin hangs" >&2; while [ -e "$0" ]; do sleep 0.2; done', %q]
`, s.east.Config.Host, hanging)})
	lab.Eventually(t, s.start().HasLogged("plugin hangs"))
	s.connect()
	s.mirrors("web", "10.1.0.1")
}
