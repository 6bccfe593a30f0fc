package clusterset

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/kube"
)

const (
	localFirst = "local-first"
	// others stands for all clusters that an order doesn't name, as one group.
	others = "*"
	// maxAnnotationLength keeps an oversized annotation from being copied into the record.
	maxAnnotationLength = 1024
)

// failoverAnnotations are the failover annotations of one Service, as they were written.
type failoverAnnotations struct {
	Failover string `json:"failover,omitempty"`
	MinReady string `json:"minReady,omitempty"`
}

// failoverAnnotationsOf reads the failover annotations of a Service, which may be nil.
func failoverAnnotationsOf(svc *corev1.Service) failoverAnnotations {
	if svc == nil {
		return failoverAnnotations{}
	}
	read := func(key string) string {
		text := strings.TrimSpace(svc.Annotations[key])
		if len(text) > maxAnnotationLength {
			return "(too long)"
		}
		return text
	}
	return failoverAnnotations{Failover: read(annotationFailover), MinReady: read(annotationMinReady)}
}

// failoverOf is failoverAnnotationsOf with --local-first-selector, which an annotation beats.
func (p planner) failoverOf(svc *corev1.Service) failoverAnnotations {
	found := failoverAnnotationsOf(svc)
	if found.Failover == "" && svc != nil && p.localFirst != nil && p.localFirst.Matches(labels.Set(svc.Labels)) {
		found.Failover = localFirst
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
func choosePolicy(localName string, in input, members []*member) (policy, error) {
	chosen, known := in.localFailover, knownClusters(in, members)
	for _, m := range members {
		chosen = failoverAnnotations{cmp.Or(chosen.Failover, m.Failover.Failover), cmp.Or(chosen.MinReady, m.Failover.MinReady)}
	}
	p, err := chosen.parse(localName)
	// A mistyped word would parse as an order of one unknown cluster, which would end all
	// traffic.
	if len(p.Order) > 0 && !slices.Contains(p.Order, others) && !known.HasAny(p.Order...) {
		return policy{}, fmt.Errorf("the annotation %s is %.80q, which names none of the clusters %s; write %s, or clusters in order",
			annotationFailover, chosen.Failover, strings.Join(sets.List(known), ", "), localFirst)
	}
	return p, err
}

// knownClusters returns this cluster, the configured remotes whether they can be reached
// or not, and the clusters that still have slices in the Service.
func knownClusters(in input, members []*member) sets.Set[string] {
	return sets.KeySet(in.views).Insert(namesOf(members)...)
}

func (a failoverAnnotations) parse(localName string) (policy, error) {
	if a.Failover == "" {
		return policy{}, nil
	}
	minReady, err := strconv.Atoi(cmp.Or(a.MinReady, "1"))
	if err != nil || minReady < 1 {
		return policy{}, fmt.Errorf("the annotation %s is %.80q; write a whole number of 1 or more", annotationMinReady, a.MinReady)
	}
	if a.Failover == localFirst {
		return policy{Order: []string{localName, others}, MinReady: minReady}, nil
	}
	var order []string
	for entry := range strings.SplitSeq(a.Failover, ",") {
		entry = strings.TrimSpace(entry)
		if entry == localFirst || entry != others && len(validation.IsDNS1123Label(entry)) > 0 {
			return policy{}, fmt.Errorf("the annotation %s is %.80q; write %s, or clusters in order, such as west,east,*", annotationFailover, a.Failover, localFirst)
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
