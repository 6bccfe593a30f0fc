package mirror

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file deals with an ExternalName Service that points at another Service of
// its cluster. A plain copy would name the local Service of that name instead.

const (
	defaultClusterDomain = "cluster.local"
	reasonTargetMissing  = "TargetNotMirrored"
)

// serviceName is a DNS name of the form [pod.]service.namespace.svc[.domain][.].
type serviceName struct {
	// pod is empty, or ends in a dot.
	pod     string
	service plan.Key
	domain  string
	// dot is "." if the name ends in a dot, and otherwise "".
	dot string
}

// serviceNames returns each way to read a Service's externalName as a
// serviceName. There can be several, since "svc" is a valid namespace too.
func serviceNames(source *corev1.Service) (names []serviceName) {
	if source == nil || source.Spec.Type != corev1.ServiceTypeExternalName {
		return nil
	}
	host := strings.TrimSuffix(source.Spec.ExternalName, ".")
	parts := strings.Split(host, ".")
	for i := 2; i < len(parts); i++ {
		if parts[i] == "svc" {
			names = append(names, serviceName{
				pod:     strings.Join(slices.Concat(parts[:i-2], []string{""}), "."),
				service: plan.Key{Namespace: parts[i-1], Name: parts[i-2]},
				domain:  strings.Join(parts[i+1:], "."),
				dot:     source.Spec.ExternalName[len(host):],
			})
		}
	}
	return names
}

// target returns the Service of the remote that a source points at, if any.
func (p planner) target(source *corev1.Service) (serviceName, bool) {
	for _, name := range serviceNames(source) {
		if name.domain == "" || slices.Contains(p.remoteDomains, name.domain) {
			return name, true
		}
	}
	return serviceName{}, false
}

// externalName returns what a source's mirror points at. It returns false if
// the source points at a Service of the remote that has no mirror.
func (p planner) externalName(source *corev1.Service) (string, bool) {
	target, internal := p.target(source)
	if !internal {
		return source.Spec.ExternalName, true
	}
	mirror, exists := p.mirrorOf(target.service)
	if !exists {
		return "", false
	}
	return target.pod + mirror.Name + "." + mirror.Namespace + ".svc." + p.localDomain + target.dot, true
}

// planWithoutTarget removes the mirror of an alias whose target has no mirror. The guard is
// bypassed, because the source is present and an alias that leads to the wrong Service must not stay.
func (p planner) planWithoutTarget(source *corev1.Service) plan.Plan {
	target, _ := p.target(source)
	problem := meta.Problemf(reasonTargetMissing,
		"the ExternalName %s is the Service %s of %s, which has no mirror here",
		source.Spec.ExternalName, target.service, p.remote).
		WithFix("export that Service too, or see its own line in the status")
	problem.Target = target.service
	return plan.Plan{Verdict: plan.Gone, BypassRemovalGuard: true, Problems: []meta.Problem{problem}}
}

// domainNote points out a name that is copied unchanged, although it would be a
// mirrored Service's if the remote had another cluster domain.
func (p planner) domainNote(source *corev1.Service) string {
	if _, internal := p.target(source); internal || p.domainDeclared {
		return ""
	}
	for _, name := range serviceNames(source) {
		if _, mirrored := p.mirrorOf(name.service); mirrored && name.domain != "clusterset.local" {
			return fmt.Sprintf(
				"%s is copied unchanged; if %s is the cluster domain of %s, set --mirror-remote-domain=%[3]s=%[2]s",
				source.Spec.ExternalName, name.domain, p.remote)
		}
	}
	return ""
}

// clusterDomainIn reads the cluster's domain from the text of a Pod's
// resolv.conf, whose search path starts with NAMESPACE.svc.DOMAIN, svc.DOMAIN and DOMAIN.
func clusterDomainIn(resolvConf string) string {
	for line := range strings.Lines(resolvConf) {
		fields := strings.Fields(line)
		if len(fields) < 4 || fields[0] != "search" {
			continue
		}
		if domain := fields[3]; fields[2] == "svc."+domain && strings.HasSuffix(fields[1], ".svc."+domain) {
			return normalDomain(domain)
		}
	}
	return defaultClusterDomain
}

func normalDomain(text string) string {
	return strings.ToLower(strings.Trim(strings.TrimSpace(text), "."))
}
