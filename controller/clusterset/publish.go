package clusterset

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/clusterset/planner"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
)

// publish brings the ServiceImport and the local ServiceExport's conditions in
// line with a plan that was applied, and with what came of it.
func (s *set) publish(ctx context.Context, d planner.Decision, result writer.Result) error {
	// An export has one set of conditions, which two instances would overwrite in turn without end.
	if stored := s.imports.Get(d.Key); stored != nil && meta.IsGenerated(stored) &&
		!meta.IsOwnedBy(stored, s.manager.Writer.Instance) {
		return nil
	}
	local := d.Views[s.local.name].Candidate
	if !d.Imported {
		if local.Export != nil && local.Joins() {
			return nil // It becomes a member once its slices have been fetched.
		}
		return errors.Join(s.deleteImport(ctx, d.Key), s.updateExport(ctx, local, nil, nil))
	}

	// Only the merged Service's own failure counts, and not that of the key's other output.
	name := planner.GlobalName(d.Key)
	svc, failure := meta.FindService(result.Services, name), result.Failures[name]
	var obstacle error
	if svc == nil {
		obstacle = failure.AsError()
		if obstacle == nil {
			return nil
		}
	}
	var err error
	switch {
	case !s.imports.Installed():
		obstacle = errors.New("the ServiceImport CRD is not installed")
	case d.ImportTaken:
		obstacle = errors.New("the ServiceImport of this name was made by something else")
	case svc == nil && failure.Has(meta.ReasonNamespaceMissing):
	case svc == nil && len(failure.Problems) == 0 && s.imports.Get(d.Key) == nil:
		// Whatever refused the Service, such as a limit, should stop a new import too.
	default:
		err = s.ensureImport(ctx, d, svc, obstacle)
	}
	if err != nil && !kube.IsRace(err) {
		obstacle = err
	}
	return errors.Join(err, s.updateExport(ctx, local, d.Merge.Conflicts, cmp.Or(obstacle, failure.Err)))
}

// ensureImport writes the ServiceImport. svc is the merged Service, or nil.
func (s *set) ensureImport(ctx context.Context, d planner.Decision, svc *corev1.Service, obstacle error) (err error) {
	key := d.Key
	origin, current := s.reconciler.Origin(key), s.imports.Get(key)
	next := &mcs.ServiceImport{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if current != nil {
		if !s.manager.Writer.Owns(origin, current) {
			return kube.ErrCacheBehind
		}
		next = current.DeepCopy()
	}
	next.Spec = planner.ImportSpec(d.Merge, svc)
	// While the first exporter can't be read, what it exported stays on the import.
	if export := d.Merge.Export(); export != nil {
		labels, annotations, _ := planner.ExportedKeys(export)
		s.manager.Writer.SetOwnership(origin, &next.ObjectMeta, labels, annotations)
	} else if current == nil {
		s.manager.Writer.SetOwnership(origin, &next.ObjectMeta, nil, nil)
	}
	// Without the merged Service, its name may be that of someone else's.
	delete(next.Annotations, annotationDerivedService)
	if svc != nil {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, annotationDerivedService, svc.Name)
	}

	if s.differs(current, next) {
		if next, err = s.imports.Save(ctx, origin, next); err != nil {
			return err
		}
	}
	stored := next
	next = stored.DeepCopy()
	next.Status = planner.ImportStatus(stored, d.Members, obstacle)
	if s.differs(stored, next) {
		_, err = s.imports.SaveStatus(ctx, origin, next, s.local.importAPI.In(key.Namespace).UpdateStatus)
	}
	return err
}

// differs reports whether a ServiceImport, which may be nil, needs a write.
func (s *set) differs(stored, wanted *mcs.ServiceImport) bool {
	if stored != nil && s.local.importAPI.AlphaOnly() {
		wanted = asOldCRDStores(wanted, stored)
	}
	return !equality.Semantic.DeepEqual(stored, wanted)
}

// deleteImport deletes the ServiceImport once no merged Service records an export any
// more. The import is thus protected by the same guard and confirmation as the Service.
func (s *set) deleteImport(ctx context.Context, key plan.Key) error {
	origin, current := s.reconciler.Origin(key), s.imports.Get(key)
	if current == nil || current.DeletionTimestamp != nil || !s.manager.Writer.Owns(origin, current) ||
		slices.ContainsFunc(s.manager.Writer.Services(origin), recordsExport) {
		return nil
	}
	return s.imports.Delete(ctx, origin, current)
}

func recordsExport(svc *corev1.Service) bool {
	return svc.DeletionTimestamp == nil &&
		slices.ContainsFunc(slices.Collect(maps.Values(planner.RecordOn(svc).Members)),
			func(e planner.ExportSpec) bool { return e.Exported })
}

func (s *set) updateExport(
	ctx context.Context, local planner.Candidate, conflicts []planner.Conflict, obstacle error,
) error {
	if local.Export == nil {
		return nil
	}
	// The export may have got our conditions since the plan was made. If it has a new generation too, as
	// those give it without a status subresource, its watch event will queue the key again.
	current := s.exports.Get(cache.MetaObjectToName(local.Export))
	if current == nil || current.UID != local.Export.UID || current.Generation != local.Export.Generation {
		return nil
	}
	generation := local.Export.Generation
	if stored := current.Status.Conditions; s.local.exportAPI.AlphaOnly() && len(stored) > 0 &&
		stored[0].ObservedGeneration == 0 {
		generation = 0 // Early CRDs drop the field.
	}
	conditions, changed := planner.WithConditions(current.Status.Conditions, generation,
		planner.ExportConditions(local, conflicts, obstacle)...)
	if !changed {
		return nil
	}
	next := current.DeepCopy()
	next.Status.Conditions = conditions
	// An export is the user's, so it has no origin of ours.
	_, err := s.exports.SaveStatus(ctx, meta.Origin{Producer: meta.Producer{Controller: name}}, next,
		s.local.exportAPI.In(next.Namespace).UpdateStatus)
	return err
}

// asOldCRDStores returns a copy of a wanted ServiceImport without the fields that
// the stored one lacks and that early CRDs drop. Those would differ for ever.
func asOldCRDStores(wanted, stored *mcs.ServiceImport) *mcs.ServiceImport {
	wanted = wanted.DeepCopy()
	if len(stored.Spec.IPFamilies) == 0 {
		wanted.Spec.IPFamilies = nil
	}
	// We always write this field, so only such a CRD lacks it. They came together.
	if stored.Spec.InternalTrafficPolicy == nil {
		wanted.Spec.InternalTrafficPolicy, wanted.Spec.TrafficDistribution = nil, nil
	}
	if len(stored.Status.Conditions) == 0 {
		wanted.Status.Conditions = nil
	}
	if stored.Status.EndpointSliceObjects == "" {
		wanted.Status.EndpointSliceObjects = ""
	}
	return wanted
}
