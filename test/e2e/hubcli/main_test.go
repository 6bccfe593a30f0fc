// Package hubcli tests what a hub's administrator does: join, leave, drain and the chart's list of members.
// It also tests what the hub's API server lets a member's credential do.
//
// A cluster can have only one name on a hub, so the tests run one after the other.
package hubcli

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var shared []*lab.Cluster

func TestMain(m *testing.M) {
	// The parallel subtests only wait.
	_ = flag.Set("test.parallel", "2")
	rig.Main(m, func(clusters []*lab.Cluster) { shared = clusters },
		lab.ClusterOptions{Name: "center", Controllers: []string{"serviceaccount-token", "namespace", "resourcequota"}},
		lab.ClusterOptions{Name: "west"}, lab.ClusterOptions{Name: "east"})
}

// cluster is one that joins. Its name is the test's own, so that no test waits for a namespace to go.
type cluster struct {
	*lab.TestCluster
	member string
}

func (c cluster) item() string { return c.member + "=" + c.Name }

type world struct {
	t          *testing.T
	hub        *lab.TestCluster
	west, east cluster
	// ns is the daemons' namespace, in all three clusters.
	ns string
	// kubeconfig has the contexts center, west and east.
	kubeconfig string
}

func newWorld(t *testing.T) *world {
	w := &world{
		t: t, hub: shared[0].For(t),
		west: cluster{shared[1].For(t), lab.UniqueName("west")},
		east: cluster{shared[2].For(t), lab.UniqueName("east")},
	}
	w.ns = lab.NewNamespace(w.hub, w.west.TestCluster, w.east.TestCluster)
	w.kubeconfig = rig.MergeKubeconfigs(t, "", w.hub.Kubeconfig, w.west.Kubeconfig, w.east.Kubeconfig)
	t.Cleanup(func() {
		ctx, core, all := context.Background(), w.hub.Client.CoreV1(), metav1.ListOptions{}
		lab.Check(t, core.ServiceAccounts(hub.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, all))
		lab.Check(t, core.PodTemplates(hub.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, all))
	})
	return w
}

// in returns the world for a subtest.
func (w world) in(t *testing.T) *world {
	w.t, w.hub = t, w.hub.For(t)
	w.west.TestCluster, w.east.TestCluster = w.west.For(t), w.east.For(t)
	return &w
}

// run runs a command line of svcbridge, whose words have no spaces.
func (w *world) run(code int, line string, texts ...string) lab.Result {
	w.t.Helper()
	result := lab.Must(lab.Command{
		Path: lab.Must(lab.Binary(w.t.Context()))(w.t), Args: strings.Fields(line),
		Env: []string{"KUBECONFIG=" + w.kubeconfig, "SVCBRIDGE_WAIT=60s", "GORACE=atexit_sleep_ms=0"},
	}.Run(w.t.Context()))(w.t)
	w.t.Logf("$ svcbridge %s\n%s%s", line, result.Stdout, result.Stderr)
	// Every token starts so.
	if strings.Contains(result.Stdout+result.Stderr, "eyJhbGci") {
		w.t.Error("a token was printed")
	}
	return lab.Expect(w.t, result, code, texts...)
}

func (w *world) join(code int, args string, texts ...string) lab.Result {
	w.t.Helper()
	return w.run(code, "hub join --hub-context center -n "+w.ns+" --contexts "+args, texts...)
}

func (w *world) joinBoth(texts ...string) {
	w.t.Helper()
	w.join(0, w.west.item()+","+w.east.item(), texts...)
}

func (w *world) leave(code int, args string, texts ...string) lab.Result {
	w.t.Helper()
	return w.run(code, "hub leave --hub-context center -n "+w.ns+" --name "+args, texts...)
}

// stored returns the kubeconfig in a cluster's Secret, or nil.
func (w *world) stored(c cluster) []byte {
	w.t.Helper()
	secret, err := c.Client.CoreV1().Secrets(w.ns).Get(w.t.Context(), "svcbridge-hub", metav1.GetOptions{})
	lab.Check(w.t, kube.IgnoreNotFound(err))
	return secret.Data["kubeconfig"]
}

func (w *world) login(c cluster) *rest.Config {
	w.t.Helper()
	return lab.Must(clientcmd.RESTConfigFromKubeConfig(w.stored(c)))(w.t)
}

func (w *world) readRecords(login *rest.Config) error {
	_, err := kubernetes.NewForConfigOrDie(login).CoreV1().PodTemplates("").List(w.t.Context(), metav1.ListOptions{})
	return err
}

// isRefusal allows for the API server's memory of a token that was just revoked.
func isRefusal(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }

// cannotRead is the condition that a login is refused.
func (w *world) cannotRead(login *rest.Config, is func(error) bool) func() error {
	return func() error {
		if err := w.readRecords(login); !is(err) {
			return fmt.Errorf("the list of records ended with the error %w", err)
		}
		return nil
	}
}

// onHub returns a line, with its version, for each object that the hub has for a member.
func (w *world) onHub(member string) (lines []string) {
	w.t.Helper()
	all := w.hub.Kubectl("get", "-A", "--no-headers",
		"namespaces,serviceaccounts,secrets,roles,rolebindings,clusterrolebindings,leases",
		"-o=custom-columns=:.kind,:.metadata.namespace,:.metadata.name,:.metadata.resourceVersion")
	for line := range strings.Lines(all) {
		if strings.Contains(line, member) {
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
	return lines
}

func parse[T any](t *testing.T, result lab.Result) (value T) {
	t.Helper()
	lab.Check(t, json.Unmarshal([]byte(result.Stdout), &value))
	return value
}

// withHub returns a kubeconfig whose context center is that of another file.
func (w *world) withHub(kubeconfig string) string {
	return rig.MergeKubeconfigs(w.t, "", kubeconfig, w.west.Kubeconfig, w.east.Kubeconfig)
}
