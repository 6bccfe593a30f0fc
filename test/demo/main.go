// Command demo starts two real control planes on loopback, runs svcbridge in
// both, and takes a tour of its controllers. As root it then kills a cluster
// under real requests.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// A stop is one part of the tour, mostly about one controller.
type stop struct {
	title string
	// prepare starts what else the controller needs, and returns its flags for
	// the daemons in west and in east.
	prepare func(context.Context, *demo) (west, east []string, err error)
	// show changes a source, and waits until the outcome is right.
	show func(context.Context, *demo) error
}

var tour = []stop{
	mirrorStop,
	clustersetStop,
	inPlaceStop,
	consulStop(),
	leaseStop,
	surrogateStop,
	exposeStop,
	externalStop(),
	backendsStop,
	verifyStop,
	outageStop,
}

// namespace exists in both clusters.
const namespace = "shop"

type demo struct {
	west, east *lab.Cluster
	// daemon is the one in west.
	daemon *lab.Daemon
	// flags has those of each cluster's daemon.
	flags map[*lab.Cluster][]string
	// hints are commands for the user to try afterwards.
	hints    []string
	cleanups []func()
}

func main() {
	once := flag.Bool("once", false, "exit after the tour, with 0 only if all was right")
	flag.Parse()
	if err := run(*once); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(once bool) error {
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	d := &demo{flags: map[*lab.Cluster][]string{}}
	defer func() {
		for _, cleanup := range slices.Backward(d.cleanups) {
			cleanup()
		}
	}()
	if err := d.start(ctx); err != nil {
		return err
	}
	for _, stop := range tour {
		fmt.Printf("\n== %s\n", stop.title)
		if err := stop.show(ctx, d); err != nil {
			return fmt.Errorf("%w\nThe log of the daemon in west:\n%s", err, d.daemon.Logs())
		}
	}
	if once {
		fmt.Println("\nAll was right.")
		return nil
	}
	return d.linger(ctx)
}

func (d *demo) start(ctx context.Context) error {
	fmt.Println("Building svcbridge; the first time takes a few minutes.")
	if _, err := lab.Binary(ctx); err != nil {
		return err
	}
	fmt.Println("Starting the clusters west and east.")
	clusters, err := lab.StartClusters(ctx,
		lab.ClusterOptions{Name: "west", Controllers: lab.ServiceControllers},
		lab.ClusterOptions{Name: "east", Controllers: lab.ServiceControllers})
	if err != nil {
		return err
	}
	d.west, d.east = clusters[0], clusters[1]
	d.cleanups = append(d.cleanups, d.west.Stop, d.east.Stop)
	for _, cluster := range clusters {
		if err := cluster.CreateNamespace(ctx, namespace); err != nil {
			return err
		}
	}

	var westFlags, eastFlags []string
	for _, stop := range tour {
		west, east, err := stop.prepare(ctx, d)
		if err != nil {
			return err
		}
		westFlags, eastFlags = append(westFlags, west...), append(eastFlags, east...)
	}
	if len(eastFlags) > 0 {
		if _, err := d.startDaemon(ctx, d.east, eastFlags); err != nil {
			return err
		}
	}
	d.daemon, err = d.startDaemon(ctx, d.west, westFlags)
	return err
}

func (d *demo) startDaemon(ctx context.Context, cluster *lab.Cluster, flags []string) (*lab.Daemon, error) {
	if err := cluster.CreateNamespace(ctx, rig.Namespace); err != nil {
		return nil, err
	}
	args := slices.Concat([]string{
		"--kubeconfig=" + cluster.Kubeconfig, "--cluster-name=" + cluster.Name, "--namespace=" + rig.Namespace,
	}, flags)
	d.flags[cluster] = args
	fmt.Printf("%s$ svcbridge run %s\n", cluster.Name, strings.Join(args, " "))
	daemon, err := lab.StartDaemon(ctx, lab.DaemonOptions{Args: args})
	if err != nil {
		return nil, err
	}
	d.cleanups = append(d.cleanups, daemon.Stop)
	return daemon, daemon.WaitReady(ctx)
}

// kubectl runs a command as the user would, and shows it with its output.
func (d *demo) kubectl(ctx context.Context, cluster *lab.Cluster, args ...string) error {
	out, err := cluster.Kubectl(ctx, args...)
	fmt.Printf("%s$ kubectl %s\n%s", cluster.Name, strings.Join(args, " "), out)
	return err
}

// startPod is the step that starts a pod in the tour's namespace.
func (d *demo) startPod(ctx context.Context, cluster *lab.Cluster, pod lab.Pod) func() error {
	return func() error {
		pod.Namespace = namespace
		fmt.Printf("%s: the pod %s starts at %s\n", cluster.Name, pod.Name, pod.IP)
		return cluster.CreatePod(ctx, pod)
	}
}

// expect waits until a Service has exactly these ready addresses, and says so.
func (d *demo) expect(ctx context.Context, cluster *lab.Cluster, namespace, service string, addresses ...string) error {
	ctx, cancel := context.WithTimeout(ctx, lab.Patience)
	defer cancel()
	err := lab.Poll(ctx, func() error { return cluster.CheckAddresses(ctx, namespace, service, addresses...) })
	if err == nil {
		fmt.Printf("   -> %s/%s in %s leads to %s\n", namespace, service, cluster.Name, strings.Join(addresses, ", "))
	}
	return err
}

// steps runs steps until one fails.
func steps(list ...func() error) error {
	for _, step := range list {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) linger(ctx context.Context) error {
	kubectl, err := lab.Program(ctx, "kubectl")
	if err != nil {
		return err
	}
	fmt.Printf("\n== Your turn, in another terminal. Ctrl-C here removes everything.\n")
	for _, cluster := range []*lab.Cluster{d.west, d.east} {
		fmt.Printf("alias %s='%s --kubeconfig %s -n %s'\n", cluster.Name, kubectl, cluster.Kubeconfig, namespace)
	}
	fmt.Printf("%s\ncurl %s/status   # or open it in a browser\n", strings.Join(d.hints, "\n"), d.daemon.URL)
	<-ctx.Done()
	return nil
}
