package lab

import (
	"context"
	"fmt"
)

// Gateway is where a [Network]'s Traefik takes requests.
const Gateway = NodeIP + ":" + traefikPort

const traefikPort = "8000"

// StartTraefik runs Traefik on the node, for the Ingresses of a cluster that the network has joined.
func (n *Network) StartTraefik(ctx context.Context, cluster *Cluster) error {
	return n.space.startTraefik(ctx, n.Node, cluster, Gateway, "kubernetesIngress")
}

const traefikGateway = `
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {namespace: %s, name: %s}
spec:
  gatewayClassName: traefik
  listeners: [{name: http, protocol: HTTP, port: %s}]
`

// StartGateway makes a Gateway, runs Traefik for it on the node, and returns the address at which pods
// reach it. The cluster must have the CRDs of the Gateway API.
func (c *FleetCluster) StartGateway(ctx context.Context, namespace, name string) (address string, _ error) {
	if err := c.ApplyYAML(ctx, fmt.Sprintf(traefikGateway, namespace, name, traefikPort)); err != nil {
		return "", err
	}
	address = c.NodeIP + ":" + traefikPort
	return address, c.boot.startTraefik(ctx, c.Node, c.Cluster, address, "kubernetesGateway")
}

func (w *workspace) startTraefik(ctx context.Context, node *Netns, cluster *Cluster, address, provider string) error {
	path, err := Program(ctx, "traefik")
	if err != nil {
		return err
	}
	_, err = w.startAndAwait(ctx, Command{
		Path: path, Netns: node, Env: []string{"KUBECONFIG=" + cluster.Kubeconfig, "NO_PROXY=*"},
		Args: []string{
			"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", "--ping",
			"--entryPoints.traefik.address=127.0.0.1:8001", "--entryPoints.web.address=" + address,
			"--providers." + provider, "--providers.providersThrottleDuration=100ms",
		},
	}, "http://127.0.0.1:8001/ping")
	return err
}
