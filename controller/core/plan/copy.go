package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file has what planners share to copy a Service and its endpoints.

// ImportSpec returns the spec of a selectorless Service that stands for source.
// Traffic policies are left out: no copied endpoint is on a local node.
func ImportSpec(source *corev1.Service) corev1.ServiceSpec {
	spec := corev1.ServiceSpec{
		Type:                  corev1.ServiceTypeClusterIP,
		Ports:                 source.Spec.Ports,
		SessionAffinity:       source.Spec.SessionAffinity,
		SessionAffinityConfig: source.Spec.SessionAffinityConfig,
		IPFamilies:            source.Spec.IPFamilies,
	}
	if source.Spec.Type == corev1.ServiceTypeExternalName {
		spec.Type, spec.ExternalName = corev1.ServiceTypeExternalName, source.Spec.ExternalName
	} else if meta.IsHeadless(source) {
		spec.ClusterIP = corev1.ClusterIPNone
	}
	return spec
}

// CopySlices returns one wanted slice for each of a cluster's.
func CopySlices(cluster string, from []*discoveryv1.EndpointSlice) []meta.DesiredSlice {
	copies := make([]meta.DesiredSlice, len(from))
	for i, slice := range from {
		copies[i] = meta.DesiredSlice{
			ID: cluster + "/" + slice.Namespace + "/" + slice.Name, AddressType: slice.AddressType, Ports: slice.Ports,
			Endpoints: slice.Endpoints,
		}
	}
	return copies
}

// CopyKeys returns the labels or annotations that wanted accepts, except those that are
// never safe to copy.
func CopyKeys(from map[string]string, wanted func(key string) bool) map[string]string {
	copied := map[string]string{}
	for key, value := range from {
		if wanted(key) && isCopyable(key) {
			copied[key] = value
		}
	}
	return copied
}

// These keys are never copied. A deployment tool prunes an object that has its labels and
// is not in its manifests. The other keys would hand the copy to another proxy or DNS
// controller, or make it look like the output of some controller.
var (
	uncopyableKeys = []string{
		meta.LabelManagedBy, "app.kubernetes.io/instance", "heritage",
		"service.kubernetes.io/service-proxy-name", corev1.IsHeadlessService,
		meta.LabelMirrored, meta.LabelMirrorPrefix, meta.LabelGlobal,
	}
	uncopyableDomains = []string{
		"svcbridge.io", "argoproj.io", "fluxcd.io", "helm.sh", "kapp.k14s.io", "kubectl.kubernetes.io",
		"applyset.kubernetes.io", "config.k8s.io", "objectset.rio.cattle.io",
		"external-dns.alpha.kubernetes.io", "external-dns.kubernetes.io",
	}
	// A cloud's controller keeps its state for one Service in keys that start so. On
	// a copy it would rewrite them, or take the copy for the owner of those resources.
	cloudStatePrefixes = []string{
		"cloud.google.com/neg", "networking.gke.io/backend-service", "networking.gke.io/target-pool",
		"networking.gke.io/l4-",
		"service.kubernetes.io/backend-service", "service.kubernetes.io/firewall-rule",
		"service.kubernetes.io/healthcheck",
		"service.kubernetes.io/tcp-forwarding-rule", "service.kubernetes.io/udp-forwarding-rule",
		"service.kubernetes.io/l3-forwarding-rule",
		"kubernetes.digitalocean.com/load-balancer-id", "loadbalancer.openstack.org/load-balancer-",
		"service.beta.kubernetes.io/scw-loadbalancer-id",
		"service.k8s.alibaba/", "service.beta.kubernetes.io/hash", "metallb.io/ip-allocated-from-pool",
		"metallb.universe.tf/ip-allocated-from-pool",
		"kube-vip.io/viphost", "field.cattle.io/publicendpoints",
		"service.alpha.openshift.io/serving-cert-signed-by", "service.beta.openshift.io/serving-cert-signed-by",
	}
)

func isCopyable(key string) bool {
	if slices.ContainsFunc(cloudStatePrefixes, func(prefix string) bool {
		return strings.HasPrefix(strings.ToLower(key), prefix)
	}) {
		return false
	}
	// The prefix of an annotation's key may have upper case.
	domain, _, qualified := strings.Cut(strings.ToLower(key), "/")
	return !slices.Contains(uncopyableKeys, key) &&
		(!qualified || !slices.ContainsFunc(uncopyableDomains, func(banned string) bool {
			return domain == banned || strings.HasSuffix(domain, "."+banned)
		}))
}
