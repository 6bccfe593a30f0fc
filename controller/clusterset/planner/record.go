package planner

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// These annotations record what the output was made from. A daemon that starts while a
// cluster is unreachable thus merges as the previous one did, and the planner needs no
// state.
const (
	annotationRecord = meta.Prefix + "clusterset"
	annotationSource = meta.Prefix + "source-slice"
)

// Record is the value of annotationRecord, on a merged Service.
type Record struct {
	Members map[string]ExportSpec `json:"members"`
	// Order is the members' order of precedence. Without it, exports come first, and then the oldest.
	Order  []string `json:"order,omitempty"`
	Unread unread   `json:"unread,omitzero"`
	// NeverServed is true until any member, present or past, has had a ready endpoint.
	NeverServed bool `json:"neverServed,omitempty"`
	// Former is the spec of the last first member, while no present one may take its place.
	Former   *ExportSpec `json:"former,omitempty"`
	Policy   policy      `json:"policy,omitzero"`
	Failback failback    `json:"failback,omitzero"`
}

// ExportSpec is what a member brings to the merge, apart from endpoints. It is stored in
// clusters, so its JSON names must not change.
type ExportSpec struct {
	// Created is when the export was created or, without an export, the Service.
	Created  time.Time           `json:"created"`
	Labelled bool                `json:"labelled,omitempty"`
	Exported bool                `json:"exported,omitempty"`
	Failover FailoverAnnotations `json:"wishes,omitzero"`
	// EndpointsOnly is true if the member has no say in what the merged Service looks like.
	EndpointsOnly bool `json:"endpointsOnly,omitempty"`
	// NeverServed is true until the member has had a ready endpoint.
	NeverServed bool `json:"neverServed,omitempty"`

	Headless bool              `json:"headless,omitempty"`
	Ports    []mcs.ServicePort `json:"ports,omitempty"`
	Families []corev1.IPFamily `json:"families,omitempty"`
	// AffinitySeconds is 0 without session affinity.
	AffinitySeconds     int32                               `json:"affinitySeconds,omitempty"`
	TrafficPolicy       corev1.ServiceInternalTrafficPolicy `json:"trafficPolicy,omitempty"`
	TrafficDistribution string                              `json:"trafficDistribution,omitempty"`
	// Labels and Annotations are digests of the exported ones, which can be large.
	Labels      string `json:"labels,omitempty"`
	Annotations string `json:"annotations,omitempty"`
	// Probe and Hints are the member's requests, if this daemon's flags let them have an effect.
	Probe string `json:"probe,omitempty"`
	Hints bool   `json:"hints,omitempty"`
}

func exportSpecOf(c Candidate) ExportSpec {
	spec := c.Service.Spec
	e := ExportSpec{
		Created:             c.Service.CreationTimestamp.UTC(),
		Labelled:            c.Labelled,
		Headless:            meta.IsHeadless(c.Service),
		Families:            spec.IPFamilies,
		TrafficPolicy:       ptr.Deref(spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster),
		TrafficDistribution: ptr.Deref(spec.TrafficDistribution, ""),
	}
	for _, port := range spec.Ports {
		e.Ports = append(e.Ports, mcs.ServicePort{
			Name: port.Name, Protocol: port.Protocol, AppProtocol: port.AppProtocol, Port: port.Port,
		})
	}
	if spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		e.AffinitySeconds = corev1.DefaultClientIPServiceAffinitySeconds
		if config := spec.SessionAffinityConfig; config != nil && config.ClientIP != nil {
			e.AffinitySeconds = ptr.Deref(config.ClientIP.TimeoutSeconds, e.AffinitySeconds)
		}
	}
	if c.Export != nil {
		e.Exported, e.Created = true, c.Export.CreationTimestamp.UTC()
		e.Labels, e.Annotations = digest(c.Export.Spec.ExportedLabels), digest(c.Export.Spec.ExportedAnnotations)
	}
	return e
}

func (e ExportSpec) affinity() (corev1.ServiceAffinity, *corev1.SessionAffinityConfig) {
	if e.AffinitySeconds == 0 {
		return corev1.ServiceAffinityNone, nil
	}
	return corev1.ServiceAffinityClientIP, &corev1.SessionAffinityConfig{
		ClientIP: &corev1.ClientIPConfig{TimeoutSeconds: &e.AffinitySeconds},
	}
}

func digest(keys map[string]string) string {
	if len(keys) == 0 {
		return ""
	}
	sum := sha256.Sum256([]byte(encode(keys)))
	return hex.EncodeToString(sum[:8])
}

func encode[T Record | sourceSlice | []report.Drain | map[string]string | map[string][]string](
	value T,
) string {
	data, err := json.Marshal(value)
	utilruntime.Must(err) // Marshalling these types can't fail.
	return string(data)
}

// RecordOn returns the zero record if the annotation is missing or damaged.
func RecordOn(svc *corev1.Service) Record {
	var r Record
	if json.Unmarshal([]byte(svc.Annotations[annotationRecord]), &r) != nil {
		return Record{}
	}
	return r
}

// Record returns what the merged Service remembers of the last plan.
func (in Input) Record() Record {
	if len(in.Services) == 0 {
		return Record{}
	}
	stored := RecordOn(in.firstService())
	// All members have left a Service that --removal-delay keeps.
	if _, emptied := meta.EmptiedSince(in.firstService()); emptied {
		return Record{NeverServed: stored.NeverServed, Former: stored.decider()}
	}
	return stored
}

func (in Input) firstService() *corev1.Service {
	return slices.MinFunc(in.Services, func(a, b *corev1.Service) int { return strings.Compare(a.Name, b.Name) })
}

// guessSpec replaces a record that someone has removed. It assumes that a member which
// still has slices agrees with the merged Service.
func (in Input) guessSpec() ExportSpec {
	e := exportSpecOf(Candidate{Service: in.firstService()})
	for _, svc := range in.Services {
		e.Labelled = e.Labelled || svc.Labels[meta.LabelGlobal] == "true"
	}
	e.Exported = in.HasImport
	e.Labelled = e.Labelled || !e.Exported
	return e
}
