package lab

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// nodeFiles are a node's start script and its configuration.
//
//go:embed node
var nodeFiles embed.FS

// nodePrograms are in a node's own folder of programs. The last three are network plugins.
var nodePrograms = []string{
	"kubelet", "containerd", "containerd-shim-runc-v2", "ctr", "runc", "ptp", "host-local", "loopback",
}

// NodeName returns the name of the cluster's only Node.
func (c *FleetCluster) NodeName() string { return c.Name + "-node" }

func (c *FleetCluster) installNode(ctx context.Context) (err error) {
	if c.disk, err = newWorkspace("node"); err != nil {
		return err
	}
	c.boot = &workspace{dir: c.disk.dir}
	c.disk.onClose(c.boot.close)
	c.fleet.space.onClose(c.disk.close)

	if err := os.Mkdir(c.disk.path("bin"), 0o755); err != nil {
		return err
	}
	for _, name := range nodePrograms {
		path, err := Program(ctx, name)
		if err != nil {
			return err
		}
		if err := os.Symlink(path, c.disk.path("bin/"+name)); err != nil {
			return err
		}
	}

	values := map[string]string{
		"NODE_DIR": c.disk.dir, "NODE_IP": c.NodeIP, "POD_RANGE": c.PodRange, "SANDBOX_IMAGE": WorkloadImage,
	}
	files := map[string][]byte{}
	for _, name := range []string{"containerd.toml", "kubelet.yaml", "pods.conflist"} {
		text, err := fs.ReadFile(nodeFiles, "node/"+name)
		if err != nil {
			return err
		}
		files[name] = []byte(os.Expand(string(text), func(key string) string { return values[key] }))
	}
	if files["boot.sh"], err = fs.ReadFile(nodeFiles, "node/boot.sh"); err != nil {
		return err
	}
	return c.disk.write(files)
}

// bootNode starts the kubelet, kube-proxy and CoreDNS. Closing c.boot ends them and all pods.
func (c *FleetCluster) bootNode(ctx context.Context) error {
	cgroups, err := c.boot.makeCgroups()
	if err != nil {
		return err
	}
	booted := time.Now().Truncate(time.Second)
	node, err := c.boot.start(Command{
		Path: "bash", Args: append([]string{"boot.sh", "join_cgroups"}, cgroups...), Dir: c.disk.dir, Netns: c.Node,
		Env: []string{"NODE_KUBECONFIG=" + c.Kubeconfig, "NODE_NAME=" + c.NodeName(), "NODE_IP=" + c.NodeIP},
	})
	if err != nil {
		return err
	}
	if err := node.Await(ctx, func(ctx context.Context) error { return c.checkNodeReady(ctx, booted) }); err != nil {
		return err
	}
	if _, err := c.boot.startKubeProxy(ctx, c.Node, kubeProxyArgs(c.Cluster, c.NodeName(), c.PodRange)); err != nil {
		return err
	}
	return c.boot.startCoreDNS(ctx, c.Node, c.Cluster, c.fleet.options.DNS)
}

var podLink = regexp.MustCompile(`\bveth[0-9a-f]{8}\b`)

// powerOffNode ends what runs on the node, and removes what a real one would lose with its memory.
func (c *FleetCluster) powerOffNode(ctx context.Context) error {
	c.boot.close()
	// A connection that can't be closed keeps its pod's network namespace for minutes, and the
	// dead pod's address would go on answering. A link may also vanish by itself meanwhile.
	err := pollPatiently(ctx, func() error {
		links, err := Command{Path: "ip", Args: []string{"-brief", "link", "show"}, Netns: c.Node}.Output(ctx)
		for _, link := range podLink.FindAllString(links, -1) {
			err = errors.Join(err, c.Node.ip(ctx, "link delete "+link))
		}
		return err
	})
	return errors.Join(err, c.Node.nft(ctx, "flush ruleset"), os.RemoveAll(c.disk.path("containerd.sock")))
}

// checkNodeReady doesn't trust a status from before the boot.
func (c *FleetCluster) checkNodeReady(ctx context.Context, booted time.Time) error {
	node, err := c.Client.CoreV1().Nodes().Get(ctx, c.NodeName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue &&
			!condition.LastHeartbeatTime.Time.Before(booted)
	}) {
		return fmt.Errorf("the node is not ready: %+v", node.Status.Conditions)
	}
	return nil
}
