// Package fleet tests what a platform team does with several clusters: install with Helm, link,
// rotate, unlink, and follow the docs.
package fleet

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for old tokens to fall out of use.
	_ = flag.Set("test.parallel", "16")
	os.Exit(m.Run())
}

var names = []string{"west", "east", "north"}

// fleet is three control planes with kubelets, and one kubeconfig for all.
type fleet struct {
	t        *testing.T
	clusters map[string]*lab.Cluster
	kubelets map[string]*rig.Kubelet
	// kubeconfig has a context of each cluster's name.
	kubeconfig string
	// authentication is the file of west's --authentication-config.
	authentication string
}

func newFleet(t *testing.T) fleet {
	lab.NeedProgram(t, "helm")
	lab.Must(lab.Binary(t.Context()))(t)
	f := fleet{t: t, clusters: map[string]*lab.Cluster{}, kubelets: map[string]*rig.Kubelet{}}
	f.authentication = write(t, "apiVersion: apiserver.config.k8s.io/v1beta1\nkind: AuthenticationConfiguration\n")
	// OpenShift has this plugin on.
	const admission = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement"
	clusters := lab.Must(lab.StartClusters(t.Context(),
		lab.ClusterOptions{
			Name: "west", Controllers: rig.WorkloadControllers,
			APIServerArgs: []string{admission, "--authentication-config=" + f.authentication},
		},
		lab.ClusterOptions{
			Name: "east", Controllers: rig.WorkloadControllers, APIServerArgs: []string{admission}, RSATokens: true,
		},
		lab.ClusterOptions{
			Name: "north", Controllers: rig.WorkloadControllers, APIServerArgs: []string{admission},
			Issuer: "https://kubernetes.default.svc.north",
		},
	))(t)
	var files []string
	for i, cluster := range clusters {
		t.Cleanup(cluster.Stop)
		kubelet, stop, err := rig.StartKubelet(t.Context(), cluster, fmt.Sprintf("10.%d.0.0", i+1))
		lab.Check(t, err)
		t.Cleanup(func() {
			if logs := stop(); t.Failed() || strings.Contains(logs, "DATA RACE") || strings.Contains(logs, "panic") {
				t.Error(logs)
			}
		})
		f.clusters[cluster.Name], f.kubelets[cluster.Name], files = cluster, kubelet, append(files, cluster.Kubeconfig)
	}
	f.kubeconfig = rig.MergeKubeconfigs(t, "west", files...)
	return f
}

// in returns the fleet for a subtest.
func (f fleet) in(t *testing.T) fleet {
	f.t = t
	return f
}

func (f fleet) cluster(name string) *lab.TestCluster { return f.clusters[name].For(f.t) }

// withContext returns the fleet with one more context in its kubeconfig.
func (f fleet) withContext(name, server, proxyURL string, like *lab.Cluster) fleet {
	raw := lab.Must(clientcmd.LoadFromFile(f.kubeconfig))(f.t)
	raw.Clusters[name], raw.Contexts[name] = raw.Clusters[like.Name].DeepCopy(), raw.Contexts[like.Name].DeepCopy()
	raw.Clusters[name].Server, raw.Clusters[name].ProxyURL, raw.Contexts[name].Cluster = server, proxyURL, name
	f.kubeconfig = write(f.t, string(lab.Must(clientcmd.Write(*raw))(f.t)))
	return f
}

// svcbridge has no time limit but the test's, since a rotation takes most of lab.Patience.
func (f fleet) svcbridge(args ...string) lab.Result {
	f.t.Helper()
	command := lab.Command{
		Path: lab.Must(lab.Binary(f.t.Context()))(f.t), Args: args,
		Env: []string{"KUBECONFIG=" + f.kubeconfig, "GORACE=atexit_sleep_ms=0"},
	}
	return lab.Must(command.Run(f.t.Context()))(f.t)
}

func (f fleet) helm(context string, args ...string) {
	f.t.Helper()
	lab.Expect(f.t, rig.Helm(f.t, f.kubeconfig, append(args, "--kube-context="+context)...), 0)
}

// secret returns a Secret of kubeconfigs by key.
func (f fleet) secret(cluster, namespace, name string) map[string][]byte {
	f.t.Helper()
	return lab.Must(f.clusters[cluster].Client.CoreV1().Secrets(namespace).
		Get(f.t.Context(), name, metav1.GetOptions{}))(f.t).Data
}

// login returns how the daemons in a namespace of one cluster reach another.
func (f fleet) login(reader, namespace, remote string) *rest.Config {
	f.t.Helper()
	return lab.Must(clientcmd.RESTConfigFromKubeConfig(f.secret(reader, namespace, "svcbridge-remotes")[remote]))(f.t)
}

func list(config *rest.Config, resource string) error {
	return kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Get().Resource(resource).
		Do(context.Background()).Error()
}

// fails is the condition that a list is answered with a certain kind of error.
func fails(config *rest.Config, resource string, is func(error) bool) func() error {
	return func() error {
		if err := list(config, resource); !is(err) {
			return fmt.Errorf("the list of %s ended with the error %w", resource, err)
		}
		return nil
	}
}

// leader waits for the leading daemon in a namespace.
func (f fleet) leader(cluster, namespace string) (leader *lab.Daemon) {
	f.t.Helper()
	lab.Eventually(f.t, func() error {
		for _, leader = range f.kubelets[cluster].Daemons(namespace) {
			if status, err := rig.Status(f.t.Context(), leader); err == nil && status.Leader {
				return nil
			}
		}
		return fmt.Errorf("%s has no leader in %s", cluster, namespace)
	})
	return leader
}

// healthySince waits until every replica reads that many sources, and returns since when.
func (f fleet) healthySince(cluster, namespace string, sources int) (since []string) {
	f.t.Helper()
	lab.Eventually(f.t, func() error {
		since = nil
		for _, d := range f.kubelets[cluster].Daemons(namespace) {
			status, err := rig.Status(f.t.Context(), d)
			if err != nil || len(status.Sources) != sources ||
				slices.ContainsFunc(status.Sources, func(s report.SourceStatus) bool { return !s.Healthy }) {
				return fmt.Errorf("%s has the sources %+v and the error %w", cluster, status.Sources, err)
			}
			for _, source := range status.Sources {
				since = append(since, fmt.Sprint(d.PID(), source.Name, source.Since))
			}
		}
		if since == nil {
			return fmt.Errorf("%s runs no daemon in %s", cluster, namespace)
		}
		return nil
	})
	return slices.Sorted(slices.Values(since))
}

func write(t *testing.T, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "file")
	lab.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
