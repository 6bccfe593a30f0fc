package lab

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A TestNetwork is a [Network] that stops with its test. Its own methods end
// the test on error.
type TestNetwork struct {
	*Network
	t TB
}

// NewNetwork makes a network, or skips the test where that can't be done. In
// CI it fails instead.
func NewNetwork(t TB) *TestNetwork {
	t.Helper()
	SkipIfShort(t)
	Need(t, CanMakeNetworks())
	network := Must(StartNetwork(t.Context()))(t)
	t.Cleanup(network.Stop)
	return &TestNetwork{Network: network, t: t}
}

// Join runs kube-proxy and CoreDNS on the node, for one cluster.
func (n *TestNetwork) Join(cluster *TestCluster, dns DNSOptions) {
	n.t.Helper()
	Check(n.t, n.Network.Join(n.t.Context(), cluster.Cluster, dns))
}

// SetZone puts the node into a zone. Call it only once a Service has answered: kube-proxy 1.34 starts to
// watch its Node before it registers the handler for the zone, so it can miss for good a zone that is set earlier.
func (n *TestNetwork) SetZone(cluster *TestCluster, zone string) {
	n.t.Helper()
	cluster.EditNode(n.nodeName, func(node *corev1.Node) {
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelTopologyZone, zone)
	})
}

// RestartKubeProxy gives kube-proxy new caches.
func (n *TestNetwork) RestartKubeProxy() {
	n.t.Helper()
	Check(n.t, n.Network.RestartKubeProxy(n.t.Context()))
}

// IsAnsweredBy is the condition that a run of requests to a host or host:port
// all succeed, and reach exactly these servers.
func (n *TestNetwork) IsAnsweredBy(host string, servers ...string) func() error {
	const requests = 30
	want := slices.Sorted(slices.Values(servers))
	return func() error {
		answered := map[string]bool{}
		for range requests {
			server, err := n.Request(n.t.Context(), host)
			if err != nil {
				return err
			}
			answered[server] = true
		}
		if got := slices.Sorted(maps.Keys(answered)); !slices.Equal(got, want) {
			return fmt.Errorf("%s is answered by %v, want %v", host, got, want)
		}
		return nil
	}
}
