package planner

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// drained reports whether the cluster asks for a drain of the key.
func (v View) drained(cluster string) (drained bool, problems []meta.Problem) {
	for _, svc := range v.Drainers {
		asks, valid := meta.IsDrained(svc)
		if drained = drained || asks; !valid {
			problems = append(problems, meta.Problemf(plan.ReasonInvalid, `the annotation %s of %s/%s in %s is %.80q, so it drains nothing; write "true" or "false"`,
				meta.AnnotationDrain, svc.Namespace, svc.Name, cluster, svc.Annotations[meta.AnnotationDrain]))
		}
	}
	return drained, problems
}

// drain returns the candidates without the drained members, unless only those have ready
// endpoints.
func (r *routing) drain(members []*Member, candidates sets.Set[string]) sets.Set[string] {
	r.drained = sets.New[string]()
	for _, m := range members {
		if m.drained {
			r.drained.Insert(m.name)
		}
	}
	if rest := candidates.Difference(r.drained); r.total(rest) > 0 || r.total(candidates) == 0 && rest.Len() > 0 {
		return rest
	}
	return candidates
}
