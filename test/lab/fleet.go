package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// FleetOptions describe a [Fleet].
type FleetOptions struct {
	// Names has one name for each cluster.
	Names []string
	// WithoutNode names more clusters, which have only a control plane.
	WithoutNode []string
	// Configure, if set, changes each control plane's options, such as its issuer or its token webhook.
	Configure func(*ClusterOptions)
	// Prepare, if set, runs on each control plane before its node starts, such as for CRDs that CoreDNS needs.
	Prepare func(context.Context, *Cluster) error
	DNS     DNSOptions
}

// A Fleet is clusters that run real pods. Each is one machine with a control plane and a node, in
// a network namespace of its own. One more namespace routes between them, and has no route out:
//
//	router 10.0.N.1 ── 10.0.N.2 the Nth cluster, with its pods in 10.N.0.0/16
type Fleet struct {
	// Clusters are those that have a node.
	Clusters []*FleetCluster
	// Router is where an administrator's commands run: see [Fleet.Command].
	Router *Netns
	// Kubeconfig has a context for each cluster, at the address that works on the router and in
	// all pods. A cluster's own Kubeconfig and Client work on the host, whatever the network's faults.
	Kubeconfig string

	// all also has the clusters without a node.
	all     []*FleetCluster
	options FleetOptions
	space   *workspace
}

// A FleetCluster is a [Cluster] with a real node. Its Services are IPv4 only.
type FleetCluster struct {
	*Cluster
	// Node is the network namespace of the node and the control plane.
	Node             *Netns
	NodeIP, PodRange string

	fleet *Fleet
	// gateway is the router's address on the cluster's network.
	gateway   string
	scheduler *Process
	// disk is the node's folder, which outlives a reboot. boot has what runs on the node.
	disk, boot *workspace
}

// CanRunPods returns what this machine lacks for a [Fleet], or nil. It installs missing programs.
func CanRunPods(ctx context.Context) error {
	if err := CanMakeNetworks(); err != nil {
		return err
	}
	for _, tool := range []string{"bash", "unshare", "findmnt"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("real pods need the packages bash and util-linux: %w", err)
		}
	}
	for _, name := range nodePrograms {
		if _, err := Program(ctx, name); err != nil {
			return err
		}
	}
	trial := &workspace{}
	defer trial.close()
	_, err := trial.makeCgroups()
	return err
}

// NewFleet starts a fleet, or skips the test where that can't be done. In CI it fails instead.
func NewFleet(t TB, options FleetOptions) *Fleet {
	t.Helper()
	SkipIfShort(t)
	Need(t, CanRunPods(t.Context()))
	fleet := Must(StartFleet(t.Context(), options))(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s", fleet.Describe())
		}
		fleet.Stop()
	})
	return fleet
}

// StartFleet returns when every node is ready, and has the [WorkloadImage].
func StartFleet(ctx context.Context, options FleetOptions) (*Fleet, error) {
	space, err := newWorkspace("fleet")
	if err != nil {
		return nil, err
	}
	f := &Fleet{options: options, space: space, Kubeconfig: space.path("kubeconfig")}
	for i, name := range slices.Concat(options.Names, options.WithoutNode) {
		f.all = append(f.all, &FleetCluster{
			Cluster: &Cluster{Name: name}, fleet: f, gateway: fmt.Sprintf("10.0.%d.1", i+1),
			NodeIP: fmt.Sprintf("10.0.%d.2", i+1), PodRange: fmt.Sprintf("10.%d.0.0/16", i+1),
		})
	}
	f.Clusters = slices.Clip(f.all[:len(options.Names)])
	for _, step := range []func(context.Context) error{f.wire, f.startClusters, f.writeKubeconfig, f.loadWorkload} {
		if err := step(ctx); err != nil {
			f.Stop()
			return nil, fmt.Errorf("start a fleet: %w", err)
		}
	}
	return f, nil
}

// Stop ends all pods and programs, and removes their files and cgroups.
func (f *Fleet) Stop() { f.space.close() }

// Cluster returns the cluster of a name, which must be one of the fleet's.
func (f *Fleet) Cluster(name string) *FleetCluster {
	for _, c := range f.all {
		if c.Name == name {
			return c
		}
	}
	panic("the fleet has no cluster " + name)
}

// Each calls do for all clusters with a node, at once.
func (f *Fleet) Each(do func(*FleetCluster) error) error { return inParallel(f.Clusters, do) }

func inParallel(clusters []*FleetCluster, do func(*FleetCluster) error) error {
	errs := make([]error, len(clusters))
	var group sync.WaitGroup
	for i, c := range clusters {
		group.Go(func() {
			if err := do(c); err != nil {
				errs[i] = fmt.Errorf("%s: %w", c.Name, err)
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

// Command runs a program such as helm or svcbridge on the router, with the fleet's kubeconfig.
func (f *Fleet) Command(path string, args ...string) Command {
	env := []string{"KUBECONFIG=" + f.Kubeconfig}
	for _, folder := range []string{"KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"} {
		env = append(env, folder+"="+f.space.path(folder))
	}
	// The machine's proxy, if it has one, can't be reached from the router.
	return Command{Path: path, Args: args, Env: append(env, "NO_PROXY=*"), Netns: f.Router}
}

// Server returns the URL at which the router and all pods reach the API server.
func (c *FleetCluster) Server() string {
	return "https://" + net.JoinHostPort(c.NodeIP, strconv.Itoa(c.port.Number))
}

// Describe lists each cluster's pods and warnings, for the report of a failure.
func (f *Fleet) Describe() string {
	var text strings.Builder
	for _, c := range f.Clusters {
		for _, what := range [][]string{{"pods", "--output=wide"}, {"events", "--field-selector=type=Warning"}} {
			output, err := c.Kubectl(context.Background(),
				append([]string{"get", "--all-namespaces", "--request-timeout=10s"}, what...)...)
			if err != nil {
				output = err.Error()
			}
			fmt.Fprintf(&text, "The %s of %s:\n%s\n", what[0], c.Name, output)
		}
	}
	return text.String()
}

func (f *Fleet) newForwardingNetns(ctx context.Context) (*Netns, error) {
	netns, err := newNetns(ctx)
	if err != nil {
		return nil, err
	}
	f.space.onClose(netns.close)
	return netns, netns.forward()
}

func (f *Fleet) wire(ctx context.Context) (err error) {
	if f.Router, err = f.newForwardingNetns(ctx); err != nil {
		return err
	}
	for i, c := range f.all {
		if c.Node, err = f.newForwardingNetns(ctx); err != nil {
			return err
		}
		if err := f.Router.connect(ctx, fmt.Sprint("cluster", i+1), c.Node, c.gateway, c.NodeIP); err != nil {
			return err
		}
		err := errors.Join(
			f.Router.ip(ctx, fmt.Sprintf("route add %s via %s", c.PodRange, c.NodeIP)),
			// Without this, a packet for a pod that has gone would circle between the two.
			c.Node.ip(ctx, "route add blackhole "+c.PodRange))
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Fleet) startClusters(ctx context.Context) error {
	return inParallel(f.all, func(c *FleetCluster) error {
		options := ClusterOptions{
			Name: c.Name, Controllers: []string{"*"}, IPv4Only: true, Netns: c.Node, nodeIP: c.NodeIP,
		}
		if configure := f.options.Configure; configure != nil {
			configure(&options)
		}
		cluster, err := StartCluster(ctx, options)
		if err != nil {
			return err
		}
		c.Cluster = cluster
		f.space.onClose(cluster.Stop)
		if prepare := f.options.Prepare; prepare != nil {
			if err := prepare(ctx, cluster); err != nil {
				return err
			}
		}
		if slices.Contains(f.options.WithoutNode, c.Name) {
			return c.startScheduler(ctx)
		}
		if err := errors.Join(c.startScheduler(ctx), c.installNode(ctx)); err != nil {
			return err
		}
		return c.bootNode(ctx)
	})
}

func (c *FleetCluster) startScheduler(ctx context.Context) (err error) {
	c.scheduler, err = c.run(ctx, "kube-scheduler", "--kubeconfig="+c.Kubeconfig, "--leader-elect=false",
		"--secure-port=0")
	return err
}

func (f *Fleet) writeKubeconfig(context.Context) error {
	config := clientcmdapi.NewConfig()
	for _, c := range f.all {
		config.Clusters[c.Name] = &clientcmdapi.Cluster{Server: c.Server(), CertificateAuthorityData: c.Config.CAData}
		config.AuthInfos[c.Name] = &clientcmdapi.AuthInfo{Token: c.Config.BearerToken}
		config.Contexts[c.Name] = &clientcmdapi.Context{Cluster: c.Name, AuthInfo: c.Name}
	}
	config.CurrentContext = f.Clusters[0].Name
	return clientcmd.WriteToFile(*config, f.Kubeconfig)
}
