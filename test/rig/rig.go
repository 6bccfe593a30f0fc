// Package rig runs the daemon on lab clusters as it is installed: with
// ServiceAccounts that have the shipped roles and nothing more.
package rig

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/test/lab"
)

// Namespace is where the manifests put the daemon and its accounts.
const Namespace = "svcbridge"

// NodeReaderRole is the shipped ClusterRole that lets a [Reader] read Nodes.
const NodeReaderRole = "svcbridge-node-reader"

// Main is the body of a TestMain. It starts control planes for the package's
// tests to share, installs the manifests in each, and hands them to keep.
//
// Under -short it starts nothing and runs no test.
func Main(m *testing.M, keep func([]*lab.Cluster), options ...lab.ClusterOptions) {
	flag.Parse()
	if testing.Short() {
		return
	}
	ctx := context.Background()
	// The build is the slowest part, so it starts at once.
	var building sync.WaitGroup
	building.Go(func() { _, _ = lab.Binary(ctx) }) // the first test reports an error
	clusters, err := lab.StartClusters(ctx, options...)
	for _, cluster := range clusters {
		err = errors.Join(err, Install(ctx, cluster))
	}
	building.Wait()
	code := 1
	if err == nil {
		keep(clusters)
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "start the lab:", err)
	}
	for _, cluster := range clusters {
		cluster.Stop()
	}
	os.Exit(code)
}

// An Installation is one --instance of svcbridge in a cluster, with an account
// of its own, so that tests on a shared cluster can count its requests.
type Installation struct {
	Name    string
	Cluster *lab.TestCluster
	Account *lab.Account
	t       lab.TB
}

// New makes an installation that has the base roles, and those of the named
// components, such as "consul" or "create-namespaces".
func New(t lab.TB, cluster *lab.TestCluster, components ...string) *Installation {
	t.Helper()
	name := lab.UniqueName("test")
	account := lab.Must(NewAccount(t.Context(), cluster.Cluster, name, components...))(t)
	return &Installation{Name: name, Cluster: cluster, Account: account, t: t}
}

// Args returns the flags that every daemon of the installation needs, followed
// by args. A later flag overrides an earlier one.
func (i *Installation) Args(args ...string) []string {
	return slices.Concat([]string{"--kubeconfig", i.Account.Kubeconfig, "--instance", i.Name}, args)
}

// Start runs a daemon without leader election, so that a restart needn't wait
// for a Lease, and returns when it is ready. --leader-elect turns that on.
func (i *Installation) Start(args ...string) *lab.TestDaemon {
	i.t.Helper()
	return lab.NewDaemon(i.t, i.Args(slices.Concat([]string{"--leader-elect=false"}, args)...)...)
}

// Audit marks the installation's requests. The function returns those since.
func (i *Installation) Audit() func() lab.Requests { return i.Cluster.Audit(i.Account) }

// ExpectNoWrite fails the test if the installation writes anything but Events while during runs.
func (i *Installation) ExpectNoWrite(during func()) {
	i.t.Helper()
	requests := i.Audit()
	during()
	if writes := slices.DeleteFunc(requests().Writes(), func(r lab.Request) bool {
		return r.Resource == "events"
	}); len(writes) > 0 {
		i.t.Fatalf("the daemon wrote: %v", writes)
	}
}

// Reader makes an account with the role that is shipped for remote clusters.
func Reader(remote *lab.TestCluster) *lab.Account {
	return remote.NewAccount(Namespace, "svcbridge-reader")
}

// Status fetches /status.
func Status(ctx context.Context, daemon *lab.Daemon) (status report.Status, err error) {
	return status, daemon.Status(ctx, &status)
}

// IsIdle is the condition that the daemon has worked on at least that many
// keys, and that none waits.
func IsIdle(daemon *lab.TestDaemon, keys int) func() error {
	return func() error { return CheckIdle(context.Background(), daemon.Daemon, keys) }
}

// CheckIdle is IsIdle outside a test.
func CheckIdle(ctx context.Context, daemon *lab.Daemon, keys int) error {
	metrics, err := daemon.Metrics(ctx)
	if err != nil {
		return err
	}
	done, waiting := metrics.Sum("svcbridge_reconciles_total", "result=ok"), metrics.Sum("svcbridge_queue_depth")
	if done < float64(keys) || waiting > 0 {
		return fmt.Errorf("%v of %d keys are done, and %v wait", done, keys, waiting)
	}
	return nil
}
