package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/lab/programs"
)

// A Fleet is a [lab.Fleet] on which svcbridge is installed as a user would do it.
type Fleet struct{ *lab.Fleet }

// NewFleet starts clusters whose nodes have the [Image], or skips the test where that can't be
// done. In CI it fails instead.
func NewFleet(t lab.TB, options lab.FleetOptions) Fleet {
	t.Helper()
	lab.NeedProgram(t, "helm")
	lab.Need(t, CanBuildImages())
	f := Fleet{lab.NewFleet(t, options)}
	lab.Check(t, f.LoadDaemonImage(t.Context(), Image))
	return f
}

// LoadDaemonImage builds the Dockerfile under a name, and gives every node the image.
func (f Fleet) LoadDaemonImage(ctx context.Context, name string) error {
	archive, err := BuildImage(ctx, name)
	if err != nil {
		return err
	}
	return f.LoadArchive(ctx, archive)
}

// Svcbridge runs the command, which must succeed. Each cluster has a context of its name.
func (f Fleet) Svcbridge(ctx context.Context, args ...string) (string, error) {
	binary, err := lab.Binary(ctx)
	if err != nil {
		return "", err
	}
	return f.Command(binary, args...).Output(ctx)
}

// Helm runs `helm install` or `helm upgrade` of the chart in a cluster, and waits for its pods.
func (f Fleet) Helm(ctx context.Context, verb, cluster string, args ...string) error {
	helm, err := lab.Program(ctx, "helm")
	if err != nil {
		return err
	}
	command := f.Command(helm, slices.Concat([]string{
		verb, "svcbridge", "manifests/chart", "--kube-context=" + cluster, "--namespace=" + Namespace,
		"--create-namespace", "--wait",
	}, args)...)
	if command.Dir, err = programs.RepoRoot(); err != nil {
		return err
	}
	_, err = command.Output(ctx)
	return err
}

// InstallChart installs the chart in a cluster, with its name and the controllers mirror and
// clusterset. All other values are the defaults, unless args has more flags for helm.
func (f Fleet) InstallChart(ctx context.Context, cluster string, args ...string) error {
	return f.Helm(ctx, "install", cluster,
		append([]string{"--set=controllers={mirror,clusterset},clusterName=" + cluster}, args...)...)
}

// InstallAndLink is [Fleet.InstallChart] for every cluster, and then [Fleet.Link].
func (f Fleet) InstallAndLink(ctx context.Context, args ...string) error {
	if err := f.Each(func(c *lab.FleetCluster) error { return f.InstallChart(ctx, c.Name, args...) }); err != nil {
		return err
	}
	return f.Link(ctx)
}

// Link links every pair of clusters, and returns when each leader reads all the others.
func (f Fleet) Link(ctx context.Context) error {
	var names []string
	for _, c := range f.Clusters {
		names = append(names, c.Name)
	}
	if _, err := f.Svcbridge(ctx, "link", "--mesh="+strings.Join(names, ",")); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, lab.Patience)
	defer cancel()
	return f.Each(func(c *lab.FleetCluster) error {
		others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == c.Name })
		return lab.Poll(ctx, func() error { return f.CheckSources(ctx, c.Name, true, others...) })
	})
}

// CheckSources returns nil if a cluster's leader has these sources, all healthy or all not.
func (f Fleet) CheckSources(ctx context.Context, cluster string, healthy bool, sources ...string) error {
	status, err := f.Status(ctx, cluster)
	if err != nil {
		return err
	}
	for _, name := range sources {
		if !slices.ContainsFunc(status.Sources, func(s report.SourceStatus) bool {
			return s.Name == name && s.Healthy == healthy
		}) {
			return fmt.Errorf("want the source %s with healthy=%t, and %s has %+v",
				name, healthy, cluster, status.Sources)
		}
	}
	return nil
}

// Leader returns the name of the pod that holds a cluster's Lease.
func (f Fleet) Leader(ctx context.Context, cluster string) (string, error) {
	name := kube.ElectionLease(Namespace, "default")
	lease, err := f.Cluster(cluster).Client.CoordinationV1().Leases(Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	if holder == "" {
		return "", fmt.Errorf("%s has no leader", cluster)
	}
	return kube.HolderPod(holder), nil
}

// Status fetches /status from a cluster's leader.
func (f Fleet) Status(ctx context.Context, cluster string) (status report.Status, err error) {
	body, err := f.askLeader(ctx, cluster, "/status")
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	return status, err
}

// Metrics scrapes a cluster's leader.
func (f Fleet) Metrics(ctx context.Context, cluster string) (lab.Metrics, error) {
	body, err := f.askLeader(ctx, cluster, "/metrics")
	if err != nil {
		return nil, err
	}
	return lab.ParseMetrics(bytes.NewReader(body))
}

func (f Fleet) askLeader(ctx context.Context, cluster, path string) ([]byte, error) {
	leader, err := f.Leader(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return f.Cluster(cluster).Client.CoreV1().RESTClient().Get().
		Namespace(Namespace).Resource("pods").Name(leader+":8080").SubResource("proxy").Suffix(path).
		SetHeader("Accept", "application/json, text/plain").DoRaw(ctx)
}

// Logs returns the last lines of a cluster's daemons, or why they can't be read.
func (f Fleet) Logs(cluster string) string {
	logs, err := f.Cluster(cluster).Kubectl(context.Background(), "logs", "--namespace="+Namespace,
		"--selector=app.kubernetes.io/name=svcbridge", "--prefix", "--tail=60", "--request-timeout=10s")
	if err != nil {
		return err.Error()
	}
	return logs
}
