package lab

import "context"

// Gateway is where a [Network]'s Traefik takes requests.
const Gateway = NodeIP + ":8000"

// StartTraefik runs Traefik on the node, for the Ingresses of a cluster that the network has joined.
func (n *Network) StartTraefik(ctx context.Context, cluster *Cluster) error {
	path, err := Program(ctx, "traefik")
	if err != nil {
		return err
	}
	_, err = n.space.startAndAwait(ctx, Command{
		Path: path, Netns: n.Node, Env: []string{"KUBECONFIG=" + cluster.Kubeconfig},
		Args: []string{
			"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", "--ping",
			"--entryPoints.traefik.address=127.0.0.1:8001", "--entryPoints.web.address=" + Gateway,
			"--providers.kubernetesIngress", "--providers.providersThrottleDuration=100ms",
		},
	}, "http://127.0.0.1:8001/ping")
	return err
}
