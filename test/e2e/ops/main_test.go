// Package ops tests what an operator relies on: remotes that change, the
// commands, fail-over, monitoring and real traffic.
package ops

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var sharedWest, sharedEast *lab.Cluster

func TestMain(m *testing.M) {
	// Several tests mostly wait for a time-out, and shouldn't hold up the others.
	_ = flag.Set("test.parallel", "6")
	rig.Main(m, func(clusters []*lab.Cluster) { sharedWest, sharedEast = clusters[0], clusters[1] },
		lab.ClusterOptions{Name: "west", Controllers: []string{"serviceaccount-token"}},
		lab.ClusterOptions{Name: "east"})
}

// site is one installation in west, with a namespace of its own in both clusters.
type site struct {
	*rig.Installation
	t          *testing.T
	west, east *lab.TestCluster
	ns         string
	// remotes is the folder of kubeconfigs, which starts empty.
	remotes string
}

func newSite(t *testing.T) *site { return newSiteIn(t, sharedWest.For(t), sharedEast.For(t)) }

func newSiteIn(t *testing.T, west, east *lab.TestCluster) *site {
	return &site{
		Installation: rig.New(t, west), t: t, west: west, east: east, ns: lab.NewNamespace(west, east),
		remotes: t.TempDir(),
	}
}

func (s *site) flags(args ...string) []string {
	return append([]string{"--mirror-selector=test=" + s.ns, "--remote-kubeconfig-dir=" + s.remotes}, args...)
}

func (s *site) start(args ...string) *lab.TestDaemon { return s.Start(s.flags(args...)...) }

func (s *site) export(name string, addresses ...string) *corev1.Service {
	svc := s.east.CreateService(s.ns, name, lab.WithLabel("test", s.ns))
	s.east.SetAddresses(svc, addresses...)
	return svc
}

func (s *site) origin(name string) string { return "east/" + s.ns + "/" + name }

// mirrors waits until a Service of east is mirrored with these addresses.
func (s *site) mirrors(name string, addresses ...string) {
	s.t.Helper()
	lab.Eventually(s.t, s.west.HasAddresses(s.ns, name+"-east", addresses...))
}

// files are a Secret's keys and values.
type files map[string]string

// mount replaces the folder's content as a kubelet updates a Secret's volume.
func (s *site) mount(content files) {
	t, dir := s.t, s.remotes
	t.Helper()
	version := lab.Must(os.MkdirTemp(dir, "..version"))(t)
	for name, text := range content {
		lab.Check(t, os.WriteFile(filepath.Join(version, name), []byte(text), 0o600))
	}
	lab.Check(t, os.Symlink(filepath.Base(version), filepath.Join(dir, "..data_tmp")))
	lab.Check(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	for name := range content {
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
			lab.Check(t, err)
		}
	}
	for _, entry := range lab.Must(os.ReadDir(dir))(t) {
		if _, kept := content[entry.Name()]; !kept && !strings.HasPrefix(entry.Name(), "..") {
			lab.Check(t, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
}

// connect makes east the only remote, behind a link.
func (s *site) connect() *lab.TestLink {
	link := s.east.NewLink(rig.Reader(s.east))
	s.mount(files{"east": read(s.t, link.Kubeconfig)})
	return link
}

func read(t *testing.T, path string) string {
	t.Helper()
	return string(lab.Must(os.ReadFile(path))(t))
}

func write(t *testing.T, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "file")
	lab.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func isHealthy(d *lab.TestDaemon, source string) func() error {
	return d.HasMetric(1, "svcbridge_source_healthy", "source="+source)
}

// sourceSays is the condition that a source's reason or warnings hold the texts.
func sourceSays(d *lab.TestDaemon, name string, texts ...string) func() error {
	return func() error {
		status, err := rig.Status(context.Background(), d.Daemon)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(status.Sources, func(s report.SourceStatus) bool { return s.Name == name })
		if i < 0 {
			return fmt.Errorf("no source %s in %+v", name, status.Sources)
		}
		return contains(fmt.Sprint(status.Sources[i].Reason, status.Sources[i].Warnings), texts...)
	}
}

func contains(output string, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(output, text) {
			return fmt.Errorf("%q is missing from:\n%s", text, output)
		}
	}
	return nil
}

var expect = lab.Expect

func lacks(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(output, text) {
			t.Errorf("%q should not be in:\n%s", text, output)
		}
	}
}

func noWrites(t *testing.T, requests lab.Requests) {
	t.Helper()
	if writes := requests.Writes().On("services", "endpointslices"); len(writes) > 0 {
		t.Errorf("want no writes, got:\n%s", writes)
	}
}
