package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"

	"k8s.io/utils/ptr"
)

// The addresses of a [Network]. Each server listens at [TargetPort], for TCP and UDP,
// and answers every request with its own address.
const (
	ClientIP = "10.200.0.2"
	NodeIP   = "10.200.0.1"
	ServerA  = "10.200.1.11"
	ServerB  = "10.200.1.12"
	ServerC  = "10.200.1.13"

	serverGateway = "10.200.1.1"
)

var serverIPs = []string{ServerA, ServerB, ServerC}

// DefaultCorefile serves cluster.local. In any Corefile, the lab replaces
// $KUBECONFIG with the arguments of the kubeconfig option, and waits for "ready".
const DefaultCorefile = `.:53 {
	errors
	ready
	kubernetes cluster.local {
		kubeconfig $KUBECONFIG
	}
}
`

// A Network is three network namespaces in a row, with no link to the host's.
// Several networks can run at once.
type Network struct {
	Client, Node, Servers *Netns

	space         *workspace
	answerPrefix  atomic.Pointer[string]
	nodeName      string
	kubeProxy     *Process
	kubeProxyArgs []string
}

// SetAnswerPrefix makes the servers' answers differ from those of another network.
func (n *Network) SetAnswerPrefix(prefix string) { n.answerPrefix.Store(&prefix) }

// CanMakeNetworks returns what this machine lacks for a [Network], or nil.
func CanMakeNetworks() error {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return errors.New("real traffic needs network namespaces, and so root on Linux")
	}
	for _, tool := range []string{"ip", "nft"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("real traffic needs the packages iproute2 and nftables: %w", err)
		}
	}
	// Root in a container may still lack the permission.
	return awayFromHost(enterNewNetns, func() error { return nil })
}

// StartNetwork makes the namespaces and starts the servers. Services work after
// [Network.Join].
func StartNetwork(ctx context.Context) (*Network, error) {
	space, err := newWorkspace("network")
	if err != nil {
		return nil, err
	}
	n := &Network{space: space}
	if err = n.wire(ctx); err == nil {
		err = n.startServers()
	}
	if err != nil {
		n.Stop()
		return nil, fmt.Errorf("start a network: %w", err)
	}
	return n, nil
}

// Stop ends the network's programs and lets its namespaces go.
func (n *Network) Stop() { n.space.close() }

func (n *Network) wire(ctx context.Context) error {
	for _, target := range []**Netns{&n.Client, &n.Node, &n.Servers} {
		netns, err := newNetns(ctx)
		if err != nil {
			return err
		}
		n.space.onClose(netns.close)
		*target = netns
	}
	return errors.Join(
		n.Node.connect(ctx, "client", n.Client, NodeIP, ClientIP),
		n.Node.connect(ctx, "servers", n.Servers, serverGateway, serverIPs...),
		n.Node.forward(),
	)
}

func (n *Network) startServers() error {
	for _, ip := range serverIPs {
		answer := func() string { return ptr.Deref(n.answerPrefix.Load(), "") + ip }
		if err := n.space.serveHTTP(n.Servers, ip, answer); err != nil {
			return err
		}
		if err := n.serveUDP(ip); err != nil {
			return err
		}
	}
	return nil
}

// serveHTTP answers every request to an address's [TargetPort], until the workspace closes.
func (w *workspace) serveHTTP(netns *Netns, ip string, answer func() string) error {
	listener, err := netns.Listen(net.JoinHostPort(ip, strconv.Itoa(TargetPort)))
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(response, answer())
	})}
	w.onClose(func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return nil
}

// DNSOptions replace the lab's CoreDNS or its [DefaultCorefile].
type DNSOptions struct {
	Binary, Corefile string
}

// Join runs kube-proxy and CoreDNS on the node, for one cluster. The cluster may
// be on the host's loopback, or in the node's namespace.
func (n *Network) Join(ctx context.Context, cluster *Cluster, dns DNSOptions) error {
	if err := n.StartKubeProxy(ctx, cluster); err != nil {
		return err
	}
	return n.space.startCoreDNS(ctx, n.Node, cluster, dns)
}

// Reach makes an address on the host's loopback, such as another cluster's,
// work on the node too.
func (n *Network) Reach(address string) error { return n.space.relay(address, n.Node, nil) }

// StartKubeProxy is [Network.Join] without CoreDNS.
func (n *Network) StartKubeProxy(ctx context.Context, cluster *Cluster) error {
	if cluster.options.Netns != n.Node {
		if err := n.Reach(cluster.Address()); err != nil {
			return err
		}
	}
	// kube-proxy waits for its Node to have an address. Loopback is the one that
	// is safe wherever the API server runs.
	n.nodeName = UniqueName("node")
	if err := cluster.createNode(ctx, Node(n.nodeName, "", "127.0.0.1", "")); err != nil {
		return err
	}
	n.kubeProxyArgs = append(kubeProxyArgs(cluster, n.nodeName, "10.200.0.0/16"), "--nodeport-addresses="+uplinkRange)
	return n.RestartKubeProxy(ctx)
}

func kubeProxyArgs(cluster *Cluster, node, podRange string) []string {
	return []string{
		"--kubeconfig=" + cluster.Kubeconfig, "--hostname-override=" + node,
		"--proxy-mode=nftables", "--cluster-cidr=" + podRange,
		// Zero leaves the kernel's settings alone: some belong to the whole machine.
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0",
		"--oom-score-adj=0",
	}
}

// StopKubeProxy leaves kube-proxy's rules in force. Its nft ends too, or that could apply half a transaction.
func (n *Network) StopKubeProxy() { n.kubeProxy.stopWithChildren() }

// RestartKubeProxy gives kube-proxy new caches. Its rules stay in force meanwhile.
func (n *Network) RestartKubeProxy(ctx context.Context) error {
	if n.kubeProxy != nil {
		n.StopKubeProxy()
		if err := n.deleteEmptyEndpointChains(ctx); err != nil {
			return err
		}
	}
	var err error
	n.kubeProxy, err = n.space.startKubeProxy(ctx, n.Node, n.kubeProxyArgs)
	return err
}

func (w *workspace) startKubeProxy(ctx context.Context, node *Netns, args []string) (*Process, error) {
	path, err := Program(ctx, "kube-proxy")
	if err != nil {
		return nil, err
	}
	return w.startAndAwait(ctx, Command{Path: path, Args: args, Netns: node}, "http://127.0.0.1:10256/healthz")
}

var emptyEndpointChain = regexp.MustCompile(`chain (endpoint-\S+) \{\s*\}`)

// deleteEmptyEndpointChains avoids a bug of kube-proxy 1.34. It empties the chain of a removed endpoint, and
// deletes it later. If it is restarted in between and the endpoint is back, it uses the empty chain.
func (n *Network) deleteEmptyEndpointChains(ctx context.Context) error {
	rules, err := Command{Path: "nft", Args: []string{"list", "table", "ip", "kube-proxy"}, Netns: n.Node}.Output(ctx)
	if err != nil {
		return err
	}
	var script strings.Builder
	for _, chain := range emptyEndpointChain.FindAllStringSubmatch(rules, -1) {
		fmt.Fprintln(&script, "delete chain ip kube-proxy", chain[1])
	}
	return n.Node.nft(ctx, script.String())
}

func (w *workspace) startCoreDNS(ctx context.Context, node *Netns, cluster *Cluster, dns DNSOptions) (err error) {
	if dns.Binary == "" {
		if dns.Binary, err = Program(ctx, "coredns"); err != nil {
			return err
		}
	}
	corefile := strings.ReplaceAll(cmp.Or(dns.Corefile, DefaultCorefile), "$KUBECONFIG",
		cluster.Kubeconfig+" "+cluster.Name)
	if err := w.write(map[string][]byte{"Corefile": []byte(corefile)}); err != nil {
		return err
	}
	_, err = w.startAndAwait(ctx, Command{Path: dns.Binary, Args: []string{"-conf", w.path("Corefile")}, Netns: node},
		"http://127.0.0.1:8181/ready")
	return err
}

// startAndAwait returns when the program answers at a URL in its own network namespace.
func (w *workspace) startAndAwait(ctx context.Context, command Command, readyURL string) (*Process, error) {
	process, err := w.start(command)
	if err != nil {
		return nil, err
	}
	return process, process.Await(ctx, func(ctx context.Context) error {
		_, err := httpGet(ctx, httpClient(command.Netns.DialContext), readyURL)
		return err
	})
}
