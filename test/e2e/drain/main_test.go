// Package drain tests how a cluster is taken out of service: drains that are stored in it or in its
// readers, unlink and prune. The commands that these suggest are run as they were printed.
//
// A drain of a whole cluster reaches every namespace, so the tests run one after the other.
package drain

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var (
	shared []*lab.Cluster
	// accounts has each reader's account of the default installation, which can be made only once.
	accounts = map[string]*lab.Account{}
)

func TestMain(m *testing.M) {
	rig.Main(m, func(clusters []*lab.Cluster) { shared = clusters },
		lab.ClusterOptions{Name: "west"}, lab.ClusterOptions{Name: "north"}, lab.ClusterOptions{
			Name: "east", Controllers: []string{"serviceaccount-token"},
		})
}

const eastPod, eastOnlyPod = "10.1.0.1", "10.1.0.2"

// reader is a cluster with a daemon that reads east.
type reader struct {
	*lab.TestCluster
	pod     string
	account *lab.Account
	// remotes is the folder in which a kubelet would mount the Secret of `link`.
	remotes string
	// controllers, if set, replaces the usual two.
	controllers string
	daemon      *lab.TestDaemon
}

// world has the merged and in-place Service web in all clusters. Only east has the merged Service
// only, and the mirrored one copy.
type world struct {
	t           *testing.T
	ns          string
	west, north *reader
	east        *lab.TestCluster
	// toEast is the way by which the daemons and the user reach east.
	toEast *lab.TestLink
	// kubeconfig has a context for each cluster, and west's is the current one.
	kubeconfig string
}

func newWorld(t *testing.T) *world {
	w := &world{
		t: t, west: &reader{TestCluster: shared[0].For(t), pod: "10.2.0.1"},
		north: &reader{TestCluster: shared[1].For(t), pod: "10.3.0.1"}, east: shared[2].For(t),
	}
	w.ns, w.toEast = lab.NewNamespace(w.west.TestCluster, w.north.TestCluster, w.east), w.east.NewLink(nil)
	w.kubeconfig = rig.MergeKubeconfigs(t, "west", w.west.Kubeconfig, w.north.Kubeconfig, w.toEast.Kubeconfig)

	global := lab.WithLabel("svcbridge.io/global", "true")
	w.east.SetAddresses(w.east.CreateService(w.ns, "web", global), eastPod)
	w.east.SetAddresses(w.east.CreateService(w.ns, "only", global), eastOnlyPod)
	w.east.SetAddresses(w.east.CreateService(w.ns, "copy", lab.WithLabel("svcbridge.io/export", "true")), eastPod)
	for _, r := range []*reader{w.west, w.north} {
		r.SetAddresses(r.CreateService(w.ns, "web", global,
			lab.WithAnnotation("svcbridge.io/remote-endpoints", "active")), r.pod)
		if accounts[r.Name] == nil {
			accounts[r.Name] = lab.Must(rig.NewAccount(t.Context(), r.Cluster, "default", "clusterset"))(t)
		}
		r.account, r.remotes = accounts[r.Name], t.TempDir()
		// The Secret may still have the address of an earlier test's way to east.
		w.expect(0, "svcbridge link --server= --from-context east --to-context "+r.Name)
		w.mount(r)
		w.start(r)
	}
	w.expectEastServes(w.west, w.north)
	t.Cleanup(func() {
		// The next test's daemons would wait for these Leases to expire.
		for _, r := range []*reader{w.west, w.north} {
			r.daemon.Stop()
			lab.Check(t, r.Client.CoordinationV1().Leases(rig.Namespace).
				Delete(context.Background(), "svcbridge-default", metav1.DeleteOptions{}))
		}
	})
	return w
}

// mount does what a kubelet does after `link` or `unlink`.
func (w *world) mount(r *reader) {
	secret := lab.Must(r.Client.CoreV1().Secrets(rig.Namespace).
		Get(w.t.Context(), "svcbridge-remotes", metav1.GetOptions{}))(w.t)
	if kubeconfig, linked := secret.Data["east"]; linked {
		lab.Check(w.t, os.WriteFile(filepath.Join(r.remotes, "east"), kubeconfig, 0o600))
	} else {
		lab.Check(w.t, os.Remove(filepath.Join(r.remotes, "east")))
	}
}

func (w *world) flags(r *reader, args ...string) []string {
	return append([]string{
		"--kubeconfig=" + r.account.Kubeconfig, "--controllers=" + cmp.Or(r.controllers, "mirror,clusterset"),
		"--cluster-name=" + r.Name,
		"--remote-kubeconfig-dir=" + r.remotes, "--failback-after=0",
	}, args...)
}

// start replaces a reader's daemon.
func (w *world) start(r *reader, args ...string) {
	if r.daemon != nil {
		r.daemon.Terminate()
	}
	r.daemon = lab.NewDaemon(w.t, w.flags(r, args...)...)
	lab.Eventually(w.t, r.daemon.HasMetric(1, "svcbridge_leader"))
}

// expect runs a command line in a shell, and returns all that it has printed.
func (w *world) expect(code int, line string, texts ...string) string {
	w.t.Helper()
	result := lab.Must(lab.Command{
		Path: "sh", Args: []string{"-c", `svcbridge() { "$BINARY" "$@"; }; ` + line},
		Env: []string{
			"BINARY=" + lab.Must(lab.Binary(w.t.Context()))(w.t), "KUBECONFIG=" + w.kubeconfig, "SVCBRIDGE_WAIT=60s",
			"GORACE=atexit_sleep_ms=0",
		},
	}.Run(w.t.Context()))(w.t)
	w.t.Logf("$ %s\n%s%s", line, result.Stdout, result.Stderr)
	lab.Expect(w.t, result, code, texts...)
	return result.Stdout + result.Stderr
}

var quotedCommand = regexp.MustCompile("`(svcbridge [^`]*)`")

// suggested returns the commands of one name that a text suggests, once each.
func (w *world) suggested(text, name string) (commands []string) {
	w.t.Helper()
	for _, match := range quotedCommand.FindAllStringSubmatch(text, -1) {
		if strings.HasPrefix(match[1], "svcbridge "+name) && !slices.Contains(commands, match[1]) {
			commands = append(commands, match[1])
		}
	}
	if len(commands) == 0 {
		w.t.Fatalf("no `svcbridge %s` is suggested in:\n%s", name, text)
	}
	return commands
}

// runSuggested runs each drain command that a text suggests.
func (w *world) runSuggested(text string) {
	w.t.Helper()
	for _, line := range w.suggested(text, "drain") {
		w.expect(0, line)
	}
}

func (w *world) status(r *reader, texts ...string) string {
	w.t.Helper()
	return w.expect(0, "svcbridge status --url "+r.daemon.URL, texts...)
}

func (w *world) expectEastServes(readers ...*reader) {
	w.t.Helper()
	for _, r := range readers {
		w.expectAddresses(r, r.pod, eastPod)
	}
}

func (w *world) expectEastDrained(readers ...*reader) {
	w.t.Helper()
	for _, r := range readers {
		w.expectAddresses(r, r.pod)
	}
}

// expectAddresses also checks what no drain may take: the last ready endpoints, and a mirror's.
func (w *world) expectAddresses(r *reader, ofWeb ...string) {
	w.t.Helper()
	for name, addresses := range map[string][]string{
		"web": ofWeb, "web-global": ofWeb, "only-global": {eastOnlyPod}, "copy-east": {eastPod},
	} {
		lab.Eventually(w.t, r.HasAddresses(w.ns, name, addresses...))
	}
}
