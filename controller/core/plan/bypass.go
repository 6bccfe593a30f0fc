package plan

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file finds the traffic of a Service that can never reach our endpoints, since those have neither a
// local node nor a local Pod.

// ReasonEndpointsUnused is for a Service whose traffic, or some of it, goes only to local Pods.
const ReasonEndpointsUnused = "EndpointsUnused"

// These annotations are those of the AWS Load Balancer Controller and of GKE.
const (
	awsLoadBalancerType = "service.beta.kubernetes.io/aws-load-balancer-type"
	awsNLBTargetType    = "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type"
	awsALBTargetType    = "alb.ingress.kubernetes.io/target-type"
	gkeNEG              = "cloud.google.com/neg"
	gkeNEGStatus        = "cloud.google.com/neg-status"
)

// UnusedEndpoints returns the problems of a Service that gets slices from us.
func UnusedEndpoints(svc *corev1.Service) (problems []meta.Problem) {
	add := func(reason, cause, fix string) {
		problems = append(problems,
			meta.Problemf(reason, "the Service %s %s", svc.Name, cause).WithFix("%s", fix).
				On(Reference("v1", "Service", svc)))
	}
	if ptr.Deref(svc.Spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal {
		add(meta.ReasonInvalid,
			"has internalTrafficPolicy Local, so clients in the cluster never reach the endpoints that svcbridge adds",
			"use Cluster")
	}
	if svc.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		add(ReasonEndpointsUnused,
			"has externalTrafficPolicy Local, so clients outside the cluster never reach "+
				"the endpoints that svcbridge adds",
			"use Cluster, or send those clients through a gateway")
	}
	if annotation := awsIPTargets(svc); annotation != "" {
		add(ReasonEndpointsUnused,
			"asks for IP targets with "+annotation+", and AWS registers only local Pods as such",
			"use instance targets, or send the load balancer's traffic through a gateway")
	}
	if annotation := gkePodNEGs(svc); annotation != "" {
		add(ReasonEndpointsUnused,
			"has network endpoint groups, as "+annotation+" shows, and GKE puts only local Pods into those",
			"use instance groups, or send the load balancer's traffic through a gateway")
	}
	return problems
}

// awsIPTargets returns the annotation that asks for IP targets, or "".
func awsIPTargets(svc *corev1.Service) string {
	is := func(annotation, value string) bool {
		return strings.EqualFold(strings.TrimSpace(svc.Annotations[annotation]), value)
	}
	hasLoadBalancer := svc.Spec.Type == corev1.ServiceTypeLoadBalancer
	switch {
	case is(awsALBTargetType, "ip"):
		return awsALBTargetType
	case hasLoadBalancer && is(awsNLBTargetType, "ip"):
		return awsNLBTargetType
	case hasLoadBalancer && is(awsLoadBalancerType, "nlb-ip"):
		return awsLoadBalancerType
	}
	return ""
}

// gkePodNEGs returns the annotation that shows groups of Pods, or "". GKE puts {"ingress": true} on every
// Service, so that shows nothing until an Ingress has caused a group.
func gkePodNEGs(svc *corev1.Service) string {
	var groups struct {
		Exposed map[string]json.RawMessage `json:"exposed_ports"`
		ByPort  map[string]string          `json:"network_endpoint_groups"`
	}
	for _, annotation := range []string{gkeNEG, gkeNEGStatus} {
		text, annotated := svc.Annotations[annotation]
		if !annotated || json.Unmarshal([]byte(text), &groups) != nil {
			continue
		}
		// The group for port 0 holds the nodes of a passthrough load balancer, whose traffic kube-proxy routes.
		delete(groups.ByPort, "0")
		if len(groups.Exposed)+len(groups.ByPort) > 0 {
			return annotation
		}
	}
	return ""
}
