// Package semaphore tests the switch from semaphore-service-mirror, and what the
// readers of our Services need. The tests play that tool by writing its objects.
package semaphore

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var shared []*lab.Cluster

func TestMain(m *testing.M) {
	rig.Main(m, func(clusters []*lab.Cluster) { shared = clusters },
		lab.ClusterOptions{Name: "west", Controllers: lab.ServiceControllers}, lab.ClusterOptions{Name: "east"})
}

// site is one installation in west. Its namespace is in both clusters, and is
// also the one for mirrors.
type site struct {
	*rig.Installation
	t          *testing.T
	west, east *lab.TestCluster
	ns         string
	reader     *lab.Account
}

func newSite(t *testing.T, components ...string) *site {
	t.Parallel()
	west, east := shared[0].For(t), shared[1].For(t)
	return &site{
		Installation: rig.New(t, west, append(components, "clusterset")...), t: t, west: west, east: east,
		ns: lab.NewNamespace(west, east), reader: rig.Reader(east),
	}
}

func (s *site) write(name, text string) string {
	path := filepath.Join(s.t.TempDir(), name)
	lab.Check(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// config returns the flag for a file in which east has these credentials.
func (s *site) config(credentials string) string {
	return "--semaphore-config=" + s.write("config.json", fmt.Sprintf(`{
  "global": {
    "mirrorSvcLabelSelector": "mirror=%[1]s", "globalSvcLabelSelector": "global=%[1]s",
    "globalSvcRoutingStrategyLabel": "routing=local-first", "mirrorNamespace": %[1]q, "serviceSync": true
  },
  "localCluster": {"name": "West", "zones": ["a"]},
  "remoteClusters": [{"name": "clusterA", "servicePrefix": "aws", "resyncPeriod": "10s", %s}]
}`, s.ns, credentials))
}

func (s *site) byKubeconfig() string { return fmt.Sprintf(`"kubeConfigPath": %q`, s.reader.Kubeconfig) }

// byURL serves a certificate authority, and returns the credentials that name it.
func (s *site) byURL(authority []byte) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(authority)
	}))
	s.t.Cleanup(server.Close)
	return fmt.Sprintf(`"remoteAPIURL": %q, "remoteCAURL": %q, "remoteSATokenPath": %q`,
		s.reader.Config.Host, server.URL, s.write("token", s.reader.Config.BearerToken+"\r\n"))
}

// plain are the flags for mirrors in the usual layout.
func (s *site) plain(args ...string) []string {
	return append([]string{"--mirror-selector=mirror=" + s.ns, "--remote-kubeconfig=east=" + s.reader.Kubeconfig},
		args...)
}

func (s *site) mirrored() lab.ServiceEdit { return lab.WithLabel("mirror", s.ns) }
func (s *site) global() lab.ServiceEdit   { return lab.WithLabel("global", s.ns) }

func (s *site) flat(prefix, name string) string { return prefix + "-" + s.ns + "-73736d-" + name }

func (s *site) serve(cluster *lab.TestCluster, name, address string, edits ...lab.ServiceEdit) *corev1.Service {
	return cluster.CreateServing(s.ns, name, []string{address}, edits...)
}

func (s *site) await(conditions ...func() error) {
	s.t.Helper()
	for _, condition := range conditions {
		lab.Eventually(s.t, condition)
	}
}

func (s *site) leadsTo(name string, addresses ...string) func() error {
	return s.west.HasAddresses(s.ns, name, addresses...)
}

// hasOnlyOurSlices is the condition that a Service has slices, and none of another manager.
func (s *site) hasOnlyOurSlices(name string) func() error {
	return func() error {
		var managers []string
		for _, slice := range s.west.Slices(s.ns, name) {
			managers = append(managers, slice.Labels[discoveryv1.LabelManagedBy])
		}
		return equal(slices.Compact(managers), []string{"svcbridge.io"})
	}
}

// hasEndpoints is the condition that a v1 Endpoints object reads like
// "10.1.0.1:8080 !10.1.0.2:8080", where ! is not ready, or "none".
func (s *site) hasEndpoints(name, want string) func() error {
	return func() error {
		endpoints, err := s.west.Client.CoreV1().Endpoints(s.ns).Get(s.t.Context(), name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return equal("none", want)
		} else if err != nil {
			return err
		}
		var found []string
		for _, subset := range endpoints.Subsets {
			for _, address := range subset.Addresses {
				found = append(found, fmt.Sprint(address.IP, ":", subset.Ports[0].Port))
			}
			for _, address := range subset.NotReadyAddresses {
				found = append(found, fmt.Sprint("!", address.IP, ":", subset.Ports[0].Port))
			}
		}
		return equal(strings.Join(found, " "), want)
	}
}

// command runs a subcommand as the installation, and checks its exit code and output.
func (s *site) command(name string, flags []string, code int, texts ...string) lab.Result {
	s.t.Helper()
	result := lab.Svcbridge(s.t, slices.Concat([]string{name}, s.Args(flags...))...)
	if err := contains(result.Stdout+result.Stderr, texts...); err != nil || result.Code != code {
		s.t.Fatalf("want exit code %d, and %v: %+v", code, err, result)
	}
	return result
}

func contains(output string, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(output, text) {
			return fmt.Errorf("%q is missing from:\n%s", text, output)
		}
	}
	return nil
}

func equal[T any](got, want T) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("(-want +got):\n%s", diff)
	}
	return nil
}
