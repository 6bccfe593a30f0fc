package lab

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// Backup saves a snapshot of etcd, and returns its path. It needs etcdctl beside etcd.
func (c *Cluster) Backup(ctx context.Context) (snapshot string, _ error) {
	snapshot = c.space.path(UniqueName("snapshot"))
	return snapshot, c.etcdTool(ctx, []string{"etcdctl"}, "--endpoints=http://"+c.etcdPort.Address(), "snapshot",
		"save", snapshot)
}

// Restore stops the API server and etcd, and starts them on a snapshot. The
// cluster's resource versions go back with it.
func (c *Cluster) Restore(ctx context.Context, snapshot string) error {
	c.StopAPIServer()
	c.etcd.Stop()
	if err := os.RemoveAll(c.space.path("etcd")); err != nil {
		return err
	}
	peer := "http://" + c.peerPort.Address()
	// From etcd 3.6 on, only etcdutl can do this.
	err := c.etcdTool(ctx, []string{"etcdutl", "etcdctl"}, "snapshot", "restore", snapshot,
		"--data-dir="+c.space.path("etcd"),
		"--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	if err == nil {
		err = c.startEtcd(ctx)
	}
	if err != nil {
		return err
	}
	return c.StartAPIServer(ctx)
}

// etcdTool runs the first of the tools that is installed beside etcd.
func (c *Cluster) etcdTool(ctx context.Context, tools []string, args ...string) error {
	etcd, err := Program(ctx, "etcd")
	if err != nil {
		return err
	}
	for _, tool := range tools {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(etcd), tool)); err == nil {
			_, err = Command{Path: path, Args: args, Netns: c.options.Netns}.Output(ctx)
			return err
		}
	}
	return errors.New("etcdctl is missing; install it beside " + etcd)
}

// Backup saves a snapshot of etcd.
func (c *TestCluster) Backup() (snapshot string) {
	c.t.Helper()
	return Must(c.Cluster.Backup(c.t.Context()))(c.t)
}

// Restore restarts the cluster on a snapshot.
func (c *TestCluster) Restore(snapshot string) {
	c.t.Helper()
	Check(c.t, c.Cluster.Restore(c.t.Context(), snapshot))
}
