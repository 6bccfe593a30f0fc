package lab

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// A SecondAPIServer is a further kube-apiserver of a cluster, whose path to etcd can go silent.
// It stands behind a load balancer, which passes TCP connections on.
type SecondAPIServer struct {
	// Config and the file Kubeconfig lead to the load balancer.
	Config     *rest.Config
	Kubeconfig string

	first   string
	backend atomic.Pointer[string]
	toEtcd  gate
}

// NewSecondAPIServer starts one that stops with its test. Its kubeconfig is the account's.
func (c *TestCluster) NewSecondAPIServer(account *Account) *SecondAPIServer {
	t := c.t
	t.Helper()
	space := Must(newWorkspace("second"))(t)
	t.Cleanup(space.close)
	var port, etcdPort, balancerPort *Port
	Check(t, space.reserve(&port, &etcdPort, &balancerPort))

	s := &SecondAPIServer{
		Config: rest.CopyConfig(account.Config), Kubeconfig: space.path("kubeconfig"), first: c.Address(),
	}
	s.Config.Host = "https://" + balancerPort.Address()
	s.backend.Store(new(port.Address()))
	Check(t, WriteKubeconfig(s.Kubeconfig, c.Name, account.Namespace, s.Config))
	Check(t, space.forward(etcdPort, &s.toEtcd, c.etcdPort.Address))
	Check(t, space.forward(balancerPort, &gate{}, func() string { return *s.backend.Load() }))

	// A second --etcd-servers would add to the first, and not replace it.
	args := slices.DeleteFunc(c.apiServerArgs(), func(arg string) bool {
		return strings.HasPrefix(arg, "--etcd-servers=")
	})
	server := Must(c.run(t.Context(), "kube-apiserver", append(args, "--etcd-servers=http://"+etcdPort.Address(),
		"--secure-port="+strconv.Itoa(port.Number), "--audit-log-path="+space.path("audit.log"))...))(t)
	space.onClose(server.Stop)
	admin := rest.CopyConfig(c.Config)
	admin.Host = s.Config.Host
	client := Must(kubernetes.NewForConfig(admin))(t)
	Check(t, server.Await(t.Context(), func(ctx context.Context) error {
		return client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	}))
	return s
}

// LoseEtcd lets no byte pass between this server and etcd.
func (s *SecondAPIServer) LoseEtcd() { s.toEtcd.shut() }

// TakeOut makes the load balancer send new connections to the cluster's first API server. The
// open ones stay, as they do when a server fails a load balancer's health check.
func (s *SecondAPIServer) TakeOut() { s.backend.Store(&s.first) }

// forward carries each connection to a port on to the address that target then returns.
func (w *workspace) forward(port *Port, g *gate, target func() string) error {
	listener, err := listenReserved(nil, port.Address())
	if err != nil {
		return fmt.Errorf("forward %s: %w", port.Address(), err)
	}
	gated := newGatedListener(listener, g)
	w.onClose(func() { _ = gated.Close() })
	go acceptAll(gated, func(near net.Conn) {
		defer near.Close()
		if far, err := net.Dial("tcp", target()); err == nil {
			splice(gated.life, near, far)
		}
	})
	return nil
}
