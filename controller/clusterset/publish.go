package clusterset

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
)

// publish brings the ServiceImport and the local ServiceExport's conditions in
// line with a plan that was applied. The input may be newer than that plan; the
// key is then queued already.
func (s *set) publish(ctx context.Context, in input, result writer.Result, writeErr error) error {
	members := s.planner.members(in, in.record())
	local := in.views[s.local.name].candidate
	if !anyExported(members) {
		if local.export != nil && local.joins() {
			return nil // its slices are on their way
		}
		return errors.Join(s.deleteImport(ctx, in), s.updateExport(ctx, local, nil, ""))
	}

	merged, svc := mergeSpecs(members), meta.FindService(result.Services, globalName(in.key))
	obstacle := ""
	switch {
	case svc != nil:
	case writeErr != nil:
		obstacle = kube.Redact(writeErr)
	case len(result.Problems) > 0:
		obstacle = result.Problems[0].Message // that Service is the plan's first
	default:
		return nil // the plan did not ask for it yet
	}
	var err error
	switch {
	case !s.imports.Installed():
		obstacle = "the ServiceImport CRD is not installed"
	case in.importTaken:
		obstacle = "the ServiceImport of this name was made by something else"
	case svc == nil && writeErr == nil && result.Problems[0].Reason == meta.ReasonNamespaceMissing:
	case svc == nil && writeErr != nil && s.imports.Get(in.key) == nil:
		// What refused the Service, such as a limit, is not meant to let an import through.
	default:
		err = s.ensureImport(ctx, in.key, members, importSpec(merged, svc), obstacle)
	}
	if err != nil && !kube.IsRace(err) {
		obstacle = kube.Redact(err)
	}
	return errors.Join(err, s.updateExport(ctx, local, merged.conflicts, cmp.Or(obstacle, refusal(result, writeErr))))
}

// refusal returns the server's message if it has refused a change of the merged
// Service or one of its slices, and "" otherwise.
func refusal(result writer.Result, writeErr error) string {
	if writeErr != nil {
		return kube.Redact(writeErr)
	}
	if i := slices.IndexFunc(result.Problems, func(p meta.Problem) bool { return p.Reason == meta.ReasonRejected }); i >= 0 {
		return result.Problems[i].Message
	}
	return ""
}

func (s *set) ensureImport(ctx context.Context, key plan.Key, members []*member, spec mcs.ServiceImportSpec, obstacle string) (err error) {
	client, origin := s.local.client.ServiceImports(key.Namespace), s.loop.Origin(key)
	current := s.imports.Get(key)
	next := &mcs.ServiceImport{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if current != nil {
		if !s.manager.Writer.Owns(origin, current) {
			return kube.ErrCacheBehind
		}
		next = current.DeepCopy()
	}
	next.Spec = spec
	// While the winner can't be read, what it exported stays on the import.
	if export := members[0].view.export; export != nil {
		labels, annotations, _ := exportedKeys(export)
		s.manager.Writer.SetOwnership(origin, &next.ObjectMeta, labels, annotations)
	} else if current == nil {
		s.manager.Writer.SetOwnership(origin, &next.ObjectMeta, nil, nil)
	}

	switch {
	case current == nil:
		next, err = save(ctx, s, s.imports, "create", mcs.ServiceImportPluralName, next, client.Create)
	case !equality.Semantic.DeepEqual(current, next):
		next, err = save(ctx, s, s.imports, "update", mcs.ServiceImportPluralName, next, client.Update)
	}
	if err != nil {
		return err
	}
	if status := importStatus(next, members, obstacle); !equality.Semantic.DeepEqual(status, next.Status) {
		next = next.DeepCopy()
		next.Status = status
		_, err = save(ctx, s, s.imports, "update", mcs.ServiceImportPluralName+"/status", next, client.UpdateStatus)
	}
	return err
}

// deleteImport follows the merged Service's record, which changes only as far
// as the loop trusts a plan.
func (s *set) deleteImport(ctx context.Context, in input) error {
	current := s.imports.Get(in.key)
	if current == nil || current.DeletionTimestamp != nil || !s.manager.Writer.Owns(s.loop.Origin(in.key), current) ||
		slices.ContainsFunc(in.services, recordsExport) {
		return nil
	}
	write := writer.Write{Controller: name, Verb: "delete", Resource: mcs.ServiceImportPluralName, Name: in.key}
	err := s.manager.Writer.Do(ctx, write, func(ctx context.Context) error {
		return s.local.client.ServiceImports(in.key.Namespace).Delete(ctx, in.key.Name, *metav1.NewPreconditionDeleteOptions(string(current.UID)))
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func recordsExport(svc *corev1.Service) bool {
	return svc.DeletionTimestamp == nil &&
		slices.ContainsFunc(slices.Collect(maps.Values(recordOn(svc).Members)), func(t exportSpec) bool { return t.Exported })
}

func (s *set) updateExport(ctx context.Context, local candidate, conflicts []conflict, obstacle string) error {
	if local.export == nil {
		return nil
	}
	conditions, changed := withConditions(local.export.Status.Conditions, local.export.Generation, exportConditions(local, conflicts, obstacle)...)
	if !changed {
		return nil
	}
	next := local.export.DeepCopy()
	next.Status.Conditions = conditions
	_, err := save(ctx, s, s.local.exports, "update", mcs.ServiceExportPluralName+"/status", next, s.local.client.ServiceExports(next.Namespace).UpdateStatus)
	return err
}

// save makes a write and remembers its result. A dry run gets obj back.
func save[T kube.Object, Options metav1.CreateOptions | metav1.UpdateOptions](ctx context.Context, s *set, recent *informers.Recent[T],
	verb, resource string, obj T, request func(context.Context, T, Options) (T, error),
) (T, error) {
	write := writer.Write{Controller: name, Verb: verb, Resource: resource, Name: cache.MetaObjectToName(obj)}
	err := s.manager.Writer.Do(ctx, write, func(ctx context.Context) (err error) {
		var defaults Options
		if obj, err = request(ctx, obj, defaults); err == nil {
			recent.Wrote(obj)
		}
		return err
	})
	return obj, err
}
