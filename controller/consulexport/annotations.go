package consulexport

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// These are the annotations of consul-k8s.
const (
	annotationSync   = "consul.hashicorp.com/service-sync"
	annotationName   = "consul.hashicorp.com/service-name"
	annotationPort   = "consul.hashicorp.com/service-port"
	annotationTags   = "consul.hashicorp.com/service-tags"
	annotationWeight = "consul.hashicorp.com/service-weight"
	annotationMeta   = "consul.hashicorp.com/service-meta-"
)

// These are Consul's limits.
const (
	maxNameLength = 255
	maxMetaPairs  = 64
	maxMetaValue  = 512
	maxWeight     = 65535
)

var validMetaKey = regexp.MustCompile(`^[-\w]{1,128}$`)

// remarks collects what there is to say about a key's Services.
type remarks struct {
	problems []meta.Problem
	notes    []string
}

func (r *remarks) problem(svc *corev1.Service, problem meta.Problem) {
	r.problems = append(r.problems, problem.On(plan.Reference("v1", "Service", svc)))
}

func (r *remarks) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

func (r *remarks) isEmpty() bool { return len(r.problems)+len(r.notes) == 0 }

// exports reports whether a Service is exported. It remarks on one that asks for that in vain. While
// the annotation can't be read it returns true, and the planner only keeps what is registered.
func (o *options) exports(svc *corev1.Service, r *remarks) bool {
	value, annotated, err := syncRequest(svc)
	wanted, excluded := o.exportsByDefault(svc), o.whyExcluded(svc)
	switch {
	case err != nil:
		wanted = true
		r.problem(svc, meta.ProblemOf(meta.ReasonInvalid, err))
	case annotated:
		wanted = value
		if wanted && excluded != "" {
			r.note("%s", excluded)
		}
	}
	return wanted && excluded == ""
}

func (o *options) exportsByDefault(svc *corev1.Service) bool {
	return o.byDefault && !meta.IsGenerated(svc)
}

// syncRequest reads the annotation by which a Service asks to be exported, or not to be.
func syncRequest(svc *corev1.Service) (value, annotated bool, _ error) {
	text, annotated := svc.Annotations[annotationSync]
	// A copy may have inherited the annotation from its source, which is then exported itself.
	inherited := slices.Contains(strings.Split(svc.Annotations[meta.AnnotationOwnedAnnotations], ","), annotationSync)
	if !annotated || inherited {
		return false, false, nil
	}
	value, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return false, true,
			kube.Errorf("the annotation %s is %.80q, so it neither starts nor ends an export", annotationSync, text).
				WithFix(`write "true" or "false"`)
	}
	return value, true, nil
}

// whyExcluded says why a Service is not exported whatever its annotation says, or is "".
func (o *options) whyExcluded(svc *corev1.Service) string {
	switch {
	case slices.Contains(o.deny, svc.Namespace):
		return "the namespace " + svc.Namespace + " is in --consul-export-deny-namespaces"
	case !slices.Contains(o.allow, "*") && !slices.Contains(o.allow, svc.Namespace):
		return "the namespace " + svc.Namespace + " is not in --consul-export-allow-namespaces"
	case svc.Spec.Type == corev1.ServiceTypeClusterIP && !o.clusterIP:
		return "--consul-export-cluster-ip-services is false"
	case len(svc.Spec.ExternalIPs) > 0:
		return ""
	case svc.Spec.Type == corev1.ServiceTypeNodePort && o.nodePorts == off:
		return "--consul-export-node-ports is off"
	case svc.Spec.Type == corev1.ServiceTypeExternalName:
		return "a Service of the type ExternalName has no address to register"
	}
	return ""
}

// keyOf returns a Service's name in Consul. If the annotation is not valid, it returns the name
// that the Service would have without it.
func (o *options) keyOf(svc *corev1.Service) (key plan.Key, valid bool) {
	key = plan.Key{Namespace: o.consulNamespace(svc.Namespace), Name: o.prefix + svc.Name}
	if o.namespaceSuffix {
		key.Name += "-" + svc.Namespace
	}
	text, annotated := svc.Annotations[annotationName]
	text = strings.TrimSpace(text)
	if text == "" || len(text) > maxNameLength {
		return key, !annotated
	}
	key.Name = text
	return key, true
}

// splitTags splits at each comma that has no backslash before it.
func splitTags(text string) (tags []string) {
	var pending string
	parts := strings.Split(text, ",")
	for i, part := range parts {
		part = strings.TrimSpace(part)
		if start, escaped := strings.CutSuffix(part, `\`); escaped && i < len(parts)-1 {
			pending += start + ","
		} else if tag := pending + part; tag != "" {
			tags, pending = append(tags, tag), ""
		}
	}
	return tags
}

// serviceMeta returns the meta that all of a Service's instances have. A pair that Consul would
// refuse is left out, or it would keep the Service out of Consul altogether.
func serviceMeta(svc *corev1.Service, r *remarks) map[string]string {
	pairs := map[string]string{metaSource: sourceKubernetes, metaNamespace: svc.Namespace}
	for _, port := range svc.Spec.Ports {
		pairs["port-"+port.Name] = strconv.Itoa(int(port.Port))
	}
	for _, annotation := range slices.Sorted(maps.Keys(svc.Annotations)) {
		switch key, isMeta := strings.CutPrefix(annotation, annotationMeta); {
		case !isMeta:
		case !validMetaKey.MatchString(key) || strings.HasPrefix(key, "consul-") || key == metaHeldSince:
			r.problem(svc,
				meta.Invalidf("the annotation %s is left out, since %q can't be a meta key", annotation, key).
					WithFix("use letters, digits, _ and -, and don't start with consul-"))
		case len(svc.Annotations[annotation]) > maxMetaValue:
			r.problem(svc, meta.Invalidf("the annotation %s is left out", annotation).
				WithFix("shorten its value to %d bytes, which is Consul's limit", maxMetaValue))
		default:
			pairs[key] = svc.Annotations[annotation]
		}
	}
	return pairs
}

func weightsOf(svc *corev1.Service, r *remarks) weights {
	text := strings.TrimSpace(svc.Annotations[annotationWeight])
	weight, err := strconv.Atoi(text)
	switch {
	case text == "" || weight == 1:
	case err != nil || weight < 1 || weight > maxWeight:
		r.problem(svc, meta.Invalidf("the annotation %s is %.80q, so it is ignored", annotationWeight, text).
			WithFix("write a whole number from 1 to %d", maxWeight))
	default:
		return weights{Passing: weight}
	}
	return defaultWeights
}
