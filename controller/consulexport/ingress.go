package consulexport

import (
	"cmp"
	"slices"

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

// ingressAddress returns where Ingresses serve a Service, or "". Of several, the last rule of the
// last Ingress by name wins, which is what consul-k8s finds at its start.
func ingressAddress(service string, ingresses []*networkingv1.Ingress, mode string) (address string, port int) {
	byName := func(a, b *networkingv1.Ingress) int { return cmp.Compare(a.Name, b.Name) }
	for _, ingress := range slices.SortedFunc(slices.Values(ingresses), byName) {
		for _, rule := range ingress.Spec.Rules {
			var found string
			balancers := ingress.Status.LoadBalancer.Ingress
			if mode == ingressHost {
				found = rule.Host
			} else if len(balancers) > 0 {
				found = balancers[0].IP
			}
			if found == "" || rootBackend(rule) != service {
				continue
			}
			address, port = found, 80
			if slices.ContainsFunc(ingress.Spec.TLS, func(tls networkingv1.IngressTLS) bool {
				return slices.Contains(tls.Hosts, rule.Host)
			}) {
				port = 443
			}
		}
	}
	return address, port
}
