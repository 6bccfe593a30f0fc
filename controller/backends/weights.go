package backends

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file reads the annotation.

const (
	annotationBackends = meta.Prefix + "backends"
	// annotationApplied is on our slices, and has the weights that they were planned with.
	annotationApplied = meta.Prefix + "applied-backends"
	wordStandby       = "standby"

	// The limits are those of a rule in the Gateway API.
	maxBackends = 16
	maxWeight   = 1_000_000
)

// entry is what the annotation says of one backend. A standby has the weight 0.
type entry struct {
	name    string
	weight  int
	standby bool
}

// mayServe is false for a backend that gets no new traffic, whatever happens to the others.
func (e entry) mayServe() bool { return e.weight > 0 || e.standby }

// weights are sorted by name, so that the order in the annotation changes nothing.
type weights []entry

func (w weights) String() string {
	texts := make([]string, len(w))
	for i, e := range w {
		texts[i] = e.name + "=" + strconv.Itoa(e.weight)
		if e.standby {
			texts[i] = e.name + "=" + wordStandby
		}
	}
	return strings.Join(texts, ",")
}

func isAnnotated(svc *corev1.Service) bool {
	return svc != nil && labels.Set(svc.Annotations).Has(annotationBackends)
}

var equalsSign = regexp.MustCompile(`[\s\p{Zs}]*=[\s\p{Zs}]*`)

func parseWeights(text string) (weights, error) {
	texts := plan.SplitList(equalsSign.ReplaceAllString(text, "="))
	if len(texts) == 0 || len(texts) > maxBackends {
		return nil, kube.Errorf("it has %d entries", len(texts)).
			WithFix("name from 1 to %d Services, as in web-local=90, web-east=10", maxBackends)
	}
	var parsed weights
	for _, text := range texts {
		next, err := parseEntry(strings.ToLower(text))
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(parsed, func(e entry) bool { return e.name == next.name }) {
			return nil, kube.Errorf("it names %s twice", next.name).WithFix("give each Service one weight")
		}
		parsed = append(parsed, next)
	}
	slices.SortFunc(parsed, func(a, b entry) int { return cmp.Compare(a.name, b.name) })
	return parsed, nil
}

func parseEntry(text string) (entry, error) {
	service, value, hasValue := strings.Cut(text, "=")
	switch {
	case len(validation.IsDNS1123Label(service)) > 0:
		return entry{}, kube.Errorf("%.80q is not the name of a Service", service).
			WithFix("write NAME=WEIGHT, with a Service of the same namespace and no domain")
	case !hasValue && (service == wordStandby || strings.Trim(service, "0123456789") == ""):
		return entry{}, kube.Errorf("%q stands alone, so it may be a weight that has lost its Service", service).
			WithFix("write NAME=%s, or %[1]s=1 if that is a Service's name", service)
	case !hasValue:
		return entry{name: service, weight: 1}, nil
	case value == wordStandby:
		return entry{name: service, standby: true}, nil
	}
	weight, err := strconv.Atoi(value)
	if err != nil || weight < 0 || weight > maxWeight {
		return entry{}, kube.Errorf("the weight of %s is %.80q", service, value).
			WithFix("write %s, or a whole number from 0 to %d without a percent sign", wordStandby, maxWeight)
	}
	return entry{name: service, weight: weight}, nil
}

// appliedWeights returns those of the slice that was written last, or nil.
func appliedWeights(written []*discoveryv1.EndpointSlice) weights {
	var text, version string
	for _, slice := range written {
		if meta.IsNewer(slice.ResourceVersion, version) {
			text, version = slice.Annotations[annotationApplied], slice.ResourceVersion
		}
	}
	applied, _ := parseWeights(text)
	return applied
}

// servicesRead returns the Services whose slices a plan may need. svc may be nil.
func servicesRead(svc *corev1.Service, written []*discoveryv1.EndpointSlice) []plan.Key {
	if svc == nil || !isAnnotated(svc) && len(written) == 0 {
		return nil
	}
	asked, _ := parseWeights(svc.Annotations[annotationBackends])
	names := []plan.Key{{Namespace: svc.Namespace, Name: svc.Name}}
	for _, e := range slices.Concat(asked, appliedWeights(written)) {
		names = append(names, plan.Key{Namespace: svc.Namespace, Name: e.name})
	}
	for _, backend := range backendsInUse(written) {
		names = append(names, plan.Key{Namespace: svc.Namespace, Name: backend})
	}
	return names
}
