package lab

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Node builds a Ready node. Its zone and addresses may be "".
func Node(name, zone, internalIP, externalIP string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}}}
	if zone != "" {
		node.Labels[corev1.LabelTopologyZone] = zone
	}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	for _, address := range []corev1.NodeAddress{
		{Type: corev1.NodeInternalIP, Address: internalIP}, {Type: corev1.NodeExternalIP, Address: externalIP},
	} {
		if address.Address != "" {
			node.Status.Addresses = append(node.Status.Addresses, address)
		}
	}
	return node
}

// AddNode creates a node.
func (c *TestCluster) AddNode(node *corev1.Node) {
	c.t.Helper()
	Check(c.t, c.createNode(c.t.Context(), node))
}

// EditNode updates a node's labels or status.
func (c *TestCluster) EditNode(name string, change func(*corev1.Node)) {
	c.t.Helper()
	nodes := c.Client.CoreV1().Nodes()
	Check(c.t, edit(c.t.Context(), name, nodes.Get, nodes.UpdateStatus, change))
}

// WithType sets a Service's type.
func WithType(kind corev1.ServiceType) ServiceEdit {
	return func(s *corev1.Service) { s.Spec.Type = kind }
}

// SetIngress gives a Service the status that its load balancer's controller would.
func (c *TestCluster) SetIngress(namespace, name string, ingress ...corev1.LoadBalancerIngress) {
	c.t.Helper()
	services := c.Client.CoreV1().Services(namespace)
	Check(c.t, edit(c.t.Context(), name, services.Get, services.UpdateStatus, func(s *corev1.Service) {
		s.Status.LoadBalancer.Ingress = ingress
	}))
}
