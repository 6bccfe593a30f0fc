package kube

import (
	"errors"
	"net/http"

	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"
	networkingv1 "k8s.io/client-go/kubernetes/typed/networking/v1"
	"k8s.io/client-go/rest"
)

// Clientset is the API groups that svcbridge uses. client-go's own has some
// fifty, and linking them all costs each replica memory.
type Clientset interface {
	AppsV1() appsv1.AppsV1Interface
	AuthorizationV1() authorizationv1.AuthorizationV1Interface
	CoordinationV1() coordinationv1.CoordinationV1Interface
	CoreV1() corev1.CoreV1Interface
	DiscoveryV1() discoveryv1.DiscoveryV1Interface
	NetworkingV1() networkingv1.NetworkingV1Interface
}

type clientset struct {
	apps          *appsv1.AppsV1Client
	authorization *authorizationv1.AuthorizationV1Client
	coordination  *coordinationv1.CoordinationV1Client
	core          *corev1.CoreV1Client
	discovery     *discoveryv1.DiscoveryV1Client
	networking    *networkingv1.NetworkingV1Client
}

func newClientset(config *rest.Config, client *http.Client) (*clientset, error) {
	var c clientset
	var errs [6]error
	c.apps, errs[0] = appsv1.NewForConfigAndClient(config, client)
	c.authorization, errs[1] = authorizationv1.NewForConfigAndClient(config, client)
	c.coordination, errs[2] = coordinationv1.NewForConfigAndClient(config, client)
	c.core, errs[3] = corev1.NewForConfigAndClient(config, client)
	c.discovery, errs[4] = discoveryv1.NewForConfigAndClient(config, client)
	c.networking, errs[5] = networkingv1.NewForConfigAndClient(config, client)
	return &c, errors.Join(errs[:]...)
}

func (c *clientset) AppsV1() appsv1.AppsV1Interface { return c.apps }
func (c *clientset) AuthorizationV1() authorizationv1.AuthorizationV1Interface {
	return c.authorization
}
func (c *clientset) CoordinationV1() coordinationv1.CoordinationV1Interface { return c.coordination }
func (c *clientset) CoreV1() corev1.CoreV1Interface                         { return c.core }
func (c *clientset) DiscoveryV1() discoveryv1.DiscoveryV1Interface          { return c.discovery }
func (c *clientset) NetworkingV1() networkingv1.NetworkingV1Interface       { return c.networking }
