package clusterset

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// The output remembers what it was made from. So a daemon that starts while a
// cluster is away merges as its predecessor did, and the planner needs no state.
const (
	annotationRecord = meta.Prefix + "clusterset"
	annotationSource = meta.Prefix + "source-slice"
)

// record is the value of annotationRecord, on a merged Service.
type record struct {
	Members  map[string]exportSpec `json:"members"`
	Policy   policy                `json:"policy,omitzero"`
	Failback failback              `json:"failback,omitzero"`
}

// sourceSlice is the value of annotationSource, on an imported slice.
type sourceSlice struct {
	ID string `json:"id"`
	// Ports are the member's own, before the merge renamed or dropped any.
	Ports []discoveryv1.EndpointPort `json:"ports,omitempty"`
	// Standby is true if the slice has endpoints only for ports that the serving
	// clusters lack.
	Standby bool `json:"standby,omitempty"`
}

func isStandby(slice *discoveryv1.EndpointSlice) bool {
	var source sourceSlice
	return json.Unmarshal([]byte(slice.Annotations[annotationSource]), &source) == nil && source.Standby
}

// exportSpec are what a member brings to the merge, apart from endpoints.
type exportSpec struct {
	// Created is the age of the export, or without one that of the Service.
	Created  time.Time           `json:"created"`
	Labelled bool                `json:"labelled,omitempty"`
	Exported bool                `json:"exported,omitempty"`
	Failover failoverAnnotations `json:"wishes,omitzero"`

	Headless bool              `json:"headless,omitempty"`
	Ports    []mcs.ServicePort `json:"ports,omitempty"`
	Families []corev1.IPFamily `json:"families,omitempty"`
	// AffinitySeconds is 0 without session affinity.
	AffinitySeconds     int32                               `json:"affinitySeconds,omitempty"`
	TrafficPolicy       corev1.ServiceInternalTrafficPolicy `json:"trafficPolicy,omitempty"`
	TrafficDistribution string                              `json:"trafficDistribution,omitempty"`
	// Digests stand for the exported labels and annotations, which can be large.
	Labels      string `json:"labels,omitempty"`
	Annotations string `json:"annotations,omitempty"`
}

func exportSpecOf(o candidate) exportSpec {
	spec := o.service.Spec
	t := exportSpec{
		Created:             o.service.CreationTimestamp.UTC(),
		Labelled:            o.labelled,
		Failover:            failoverAnnotationsOf(o.service),
		Headless:            meta.IsHeadless(o.service),
		Families:            spec.IPFamilies,
		TrafficPolicy:       ptr.Deref(spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster),
		TrafficDistribution: ptr.Deref(spec.TrafficDistribution, ""),
	}
	for _, port := range spec.Ports {
		t.Ports = append(t.Ports, mcs.ServicePort{Name: port.Name, Protocol: port.Protocol, AppProtocol: port.AppProtocol, Port: port.Port})
	}
	if spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		t.AffinitySeconds = corev1.DefaultClientIPServiceAffinitySeconds
		if config := spec.SessionAffinityConfig; config != nil && config.ClientIP != nil {
			t.AffinitySeconds = ptr.Deref(config.ClientIP.TimeoutSeconds, t.AffinitySeconds)
		}
	}
	if o.export != nil {
		t.Exported, t.Created = true, o.export.CreationTimestamp.UTC()
		t.Labels, t.Annotations = digest(o.export.Spec.ExportedLabels), digest(o.export.Spec.ExportedAnnotations)
	}
	return t
}

func (t exportSpec) affinity() (corev1.ServiceAffinity, *corev1.SessionAffinityConfig) {
	if t.AffinitySeconds == 0 {
		return corev1.ServiceAffinityNone, nil
	}
	return corev1.ServiceAffinityClientIP, &corev1.SessionAffinityConfig{ClientIP: &corev1.ClientIPConfig{TimeoutSeconds: &t.AffinitySeconds}}
}

func digest(keys map[string]string) string {
	if len(keys) == 0 {
		return ""
	}
	sum := sha256.Sum256([]byte(encode(keys)))
	return hex.EncodeToString(sum[:8])
}

func encode[T record | sourceSlice | map[string]string](value T) string {
	data, err := json.Marshal(value)
	utilruntime.Must(err) // these types hold nothing that JSON can't
	return string(data)
}

// recordOn returns the zero record if the annotation is missing or damaged.
func recordOn(svc *corev1.Service) record {
	var r record
	if json.Unmarshal([]byte(svc.Annotations[annotationRecord]), &r) != nil {
		return record{}
	}
	return r
}

func (in input) record() record {
	if len(in.services) == 0 {
		return record{}
	}
	return recordOn(in.firstService())
}

func (in input) firstService() *corev1.Service {
	return slices.MinFunc(in.services, func(a, b *corev1.Service) int { return strings.Compare(a.Name, b.Name) })
}

// guessSpec stands in for a record that someone has removed: a member that
// has a share is taken to agree with the merged Service.
func (in input) guessSpec() exportSpec {
	t := exportSpecOf(candidate{service: in.firstService()})
	for _, svc := range in.services {
		t.Labelled = t.Labelled || svc.Labels[meta.LabelGlobal] == "true"
	}
	for _, slice := range in.slices {
		t.Exported = t.Exported || slice.Labels[mcs.LabelServiceName] != ""
	}
	t.Labelled = t.Labelled || !t.Exported
	return t
}

// restore turns an imported slice back into the copy that it was made from.
func restore(slice *discoveryv1.EndpointSlice) meta.DesiredSlice {
	var source sourceSlice
	if json.Unmarshal([]byte(slice.Annotations[annotationSource]), &source) != nil || source.ID == "" {
		source = sourceSlice{ID: slice.Name, Ports: slice.Ports}
	}
	restored := meta.DesiredSlice{ID: source.ID, AddressType: slice.AddressType, Ports: source.Ports, Endpoints: slice.Endpoints}
	// A hold keeps its clock while its cluster can't be read, as at each start.
	if since, ok := slice.Annotations[meta.AnnotationHeldSince]; ok {
		restored.Annotations = map[string]string{meta.AnnotationHeldSince: since}
	}
	return restored
}
