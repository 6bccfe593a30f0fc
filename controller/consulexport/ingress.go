package consulexport

import (
	"cmp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/client-go/tools/cache"
)

// rootBackend returns the Service that a rule sends the path / to, or "". Other paths don't count,
// since a client that finds the host in Consul knows no path.
func rootBackend(rule networkingv1.IngressRule) (service string) {
	if rule.HTTP == nil {
		return ""
	}
	for _, path := range rule.HTTP.Paths {
		if path.Path == "/" && path.Backend.Service != nil {
			service = path.Backend.Service.Name
		}
	}
	return service
}

// backendsOf returns the Services that an Ingress, which may be nil, stands for.
func backendsOf(ingress *networkingv1.Ingress) (services []cache.ObjectName) {
	if ingress == nil {
		return nil
	}
	for _, rule := range ingress.Spec.Rules {
		if service := rootBackend(rule); service != "" {
			services = append(services, cache.NewObjectName(ingress.Namespace, service))
		}
	}
	return services
}

// ingressRoute is where an Ingress serves a Service.
type ingressRoute struct {
	ingress string
	// address is "" if the Ingress has none of the wanted kind.
	address string
	port    int
}

// ingressRouteTo returns false if no Ingress stands for a Service. Of several rules with an address,
// the last one of the last Ingress by name wins, which is what consul-k8s finds at its start.
func ingressRouteTo(service string, ingresses []*networkingv1.Ingress, mode string) (route ingressRoute, routed bool) {
	byName := func(a, b *networkingv1.Ingress) int { return cmp.Compare(a.Name, b.Name) }
	for _, ingress := range slices.SortedFunc(slices.Values(ingresses), byName) {
		for _, rule := range ingress.Spec.Rules {
			address := ingressAddress(ingress, rule, mode)
			if rootBackend(rule) != service || address == "" && route.address != "" {
				continue
			}
			route, routed = ingressRoute{ingress.Name, address, 80}, true
			if hasTLS(ingress, rule.Host) {
				route.port = 443
			}
		}
	}
	return route, routed
}

// ingressAddress returns a rule's host or its Ingress's first IP, or "". A wildcard is no address.
func ingressAddress(ingress *networkingv1.Ingress, rule networkingv1.IngressRule, mode string) string {
	if mode == ingressIP {
		for _, balancer := range ingress.Status.LoadBalancer.Ingress {
			if balancer.IP != "" {
				return balancer.IP
			}
		}
		return ""
	}
	if strings.HasPrefix(rule.Host, "*") {
		return ""
	}
	return rule.Host
}

func hasTLS(ingress *networkingv1.Ingress, host string) bool {
	_, domain, _ := strings.Cut(host, ".")
	return slices.ContainsFunc(ingress.Spec.TLS, func(tls networkingv1.IngressTLS) bool {
		return slices.Contains(tls.Hosts, host) || slices.Contains(tls.Hosts, "*."+domain)
	})
}
