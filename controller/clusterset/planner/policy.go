package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// Users put these on a Service.
const (
	AnnotationFailover = meta.Prefix + "failover"
	AnnotationMinReady = meta.Prefix + "min-ready"
)

const (
	// LocalFirst is the order that prefers each daemon's own cluster.
	LocalFirst = "local-first"
	// others stands for all clusters that an order doesn't name, as one group.
	others = "*"
	// maxAnnotationLength keeps an oversized annotation from being copied into the record.
	maxAnnotationLength = 1024
)

// FailoverAnnotations are the failover annotations of one Service, as they were written.
type FailoverAnnotations struct {
	Failover string `json:"failover,omitempty"`
	MinReady string `json:"minReady,omitempty"`
}

// failoverAnnotationsOf reads the failover annotations of a Service, which may be nil.
func failoverAnnotationsOf(svc *corev1.Service) FailoverAnnotations {
	if svc == nil {
		return FailoverAnnotations{}
	}
	read := func(key string) string {
		text := strings.TrimSpace(svc.Annotations[key])
		if len(text) > maxAnnotationLength {
			return "(too long)"
		}
		return text
	}
	return FailoverAnnotations{Failover: read(AnnotationFailover), MinReady: read(AnnotationMinReady)}
}

// FailoverOf is failoverAnnotationsOf with --local-first-selector, which an annotation beats.
func (p Planner) FailoverOf(svc *corev1.Service) FailoverAnnotations {
	found := failoverAnnotationsOf(svc)
	if found.Failover == "" && svc != nil && p.LocalFirst != nil && p.LocalFirst.Matches(labels.Set(svc.Labels)) {
		found.Failover = LocalFirst
	}
	return found
}

// policy is the failover in force. With the zero value, all clusters serve.
type policy struct {
	Order    []string `json:"order,omitempty"`
	MinReady int      `json:"minReady,omitempty"`
	// shared is true if all clusters in the order serve at once.
	shared bool
}

// choosePolicy takes each annotation from the local Service, or else from the
// first member that has it.
func choosePolicy(localName string, in Input, members []*Member) (policy, error) {
	chosen := in.LocalFailover
	for _, m := range members {
		chosen = FailoverAnnotations{
			cmp.Or(chosen.Failover, m.Failover.Failover), cmp.Or(chosen.MinReady, m.Failover.MinReady),
		}
	}
	p, err := chosen.parse(localName)
	// A mistyped word would parse as an order of one unknown cluster, which would end all
	// traffic.
	if len(p.Order) > 0 && len(p.unknownIn(in, members)) == len(p.Order) {
		return policy{}, kube.Errorf("the annotation %s is %.80q, which names none of the clusters %s",
			AnnotationFailover, chosen.Failover, knownClusters(in, members)).
			WithFix("write %s, or clusters in order", LocalFirst)
	}
	return p, err
}

// unknownIn returns the names in the order that are neither linked nor members.
func (p policy) unknownIn(in Input, members []*Member) []string {
	return slices.DeleteFunc(slices.Clone(p.Order), func(name string) bool {
		return name == others || in.Linked.Has(name) ||
			slices.ContainsFunc(members, func(m *Member) bool { return m.name == name })
	})
}

// knownClusters lists this cluster, the configured remotes whether they can be reached
// or not, and the clusters that still have slices in the Service.
func knownClusters(in Input, members []*Member) string {
	return strings.Join(sets.List(in.Linked.Clone().Insert(namesOf(members)...)), ", ")
}

func (a FailoverAnnotations) parse(localName string) (policy, error) {
	if a.Failover == "" {
		return policy{}, nil
	}
	minReady, err := strconv.Atoi(cmp.Or(a.MinReady, "1"))
	if err != nil || minReady < 1 {
		return policy{}, kube.Errorf("the annotation %s is %.80q", AnnotationMinReady, a.MinReady).
			WithFix("write a whole number of 1 or more")
	}
	if a.Failover == LocalFirst {
		return policy{Order: []string{localName, others}, MinReady: minReady}, nil
	}
	var order []string
	for entry := range strings.SplitSeq(a.Failover, ",") {
		entry = strings.TrimSpace(entry)
		if entry == LocalFirst || entry != others && len(validation.IsDNS1123Label(entry)) > 0 {
			return policy{}, kube.Errorf("the annotation %s is %.80q", AnnotationFailover, a.Failover).
				WithFix("write %s, or clusters in order, such as west,east,*", LocalFirst)
		}
		if entry == kube.LocalName {
			entry = localName
		}
		if !slices.Contains(order, entry) {
			order = append(order, entry)
		}
	}
	return policy{Order: order, MinReady: minReady}, nil
}

// rank returns a cluster's place in the order, or -1 if it never serves.
func (p policy) rank(cluster string) int {
	if i := slices.Index(p.Order, cluster); i >= 0 || len(p.Order) == 0 {
		return max(i, 0)
	}
	return slices.Index(p.Order, others)
}

func (p policy) equal(other policy) bool {
	return p.MinReady == other.MinReady && slices.Equal(p.Order, other.Order)
}

func (p policy) String() string {
	return fmt.Sprintf("failover %s with min-ready %d", strings.Join(p.Order, ","), p.MinReady)
}
