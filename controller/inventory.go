package controller

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/guard"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// serviceInventory shows the guard a reconciler's Services.
type serviceInventory struct{ *ServiceReconciler }

func (i serviceInventory) Keys() sets.Set[plan.Key] { return i.writer.Keys(i.source.Producer) }

func (i serviceInventory) Total() int { return i.writer.Count(i.source.Producer) }

func (i serviceInventory) Of(key plan.Key) (output guard.Output) {
	for _, svc := range i.writer.Services(i.Origin(key)) {
		// The guard has already let the source of an emptied Service go.
		if !meta.IsEmptied(svc) {
			output = countIn(output, svc)
		}
	}
	return output
}

// clusterInventory shows the guard what one cluster contributes to a reconciler's Services. All
// of that cluster's slices for a key count as one object.
type clusterInventory struct {
	serviceInventory
	cluster string
}

func (i clusterInventory) Of(key plan.Key) guard.Output {
	for _, slice := range i.writer.Slices(i.Origin(key)) {
		if slice.Labels[meta.LabelSourceCluster] == i.cluster {
			return countIn(guard.Output{}, slice)
		}
	}
	return guard.Output{}
}

func (i clusterInventory) Total() (total int) {
	for key := range i.Keys() {
		total += i.Of(key).Count
	}
	return total
}

func countIn(output guard.Output, obj metav1.Object) guard.Output {
	if since, held := meta.HeldSince(obj); held {
		output.HeldSince = since
	}
	return guard.Output{
		Count: output.Count + 1, HeldSince: output.HeldSince, ClusterID: obj.GetAnnotations()[meta.AnnotationClusterID],
	}
}
