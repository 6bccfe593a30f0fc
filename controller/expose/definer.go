package expose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/controller/expose/definition"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
	"github.com/svcbridge/svcbridge/queue"
)

// batchWindow is the least time between two writes of one ConfigMap. A single change is written at
// once, and the changes of a burst are written together.
const batchWindow = 100 * time.Millisecond

// definer keeps each namespace's ConfigMap in line with the annotations. Its keys name the
// ConfigMaps.
type definer struct {
	*caches
	controller.AuxiliaryReconciler
	runner *controller.Runner

	mu sync.Mutex
	// nextWrite has an entry for each namespace that was just written to.
	nextWrite map[string]time.Time
}

func newDefiner(c *caches) *definer {
	m := c.manager
	d := &definer{
		caches: c, AuxiliaryReconciler: controller.AuxiliaryReconciler{Local: m.Local},
		nextWrite: map[string]time.Time{},
	}
	d.runner = m.Register(m.Local,
		controller.Registration{Producer: producer, Output: controller.Auxiliary, Queue: name + "/definitions"}, d)
	m.Local.Health.OnChange(d.runner.AddAll)
	// If a ConfigMap was created and deleted while the watch was broken, the relist brings no
	// event for it. So every namespace is checked after a relist.
	m.Local.Health.OnListing(d.runner.AddAll)
	c.configMaps.OnChange(func(change informers.Change[*corev1.ConfigMap]) { d.add(change.Name.Namespace) })

	// An annotated Service may take its ports from its target.
	byTargetAnnotation := c.services.Index(func(svc *corev1.Service) []string {
		if keys := c.objects.keysOf(svc.Annotations); keys != nil {
			if target, err := definition.ParseServiceName(strings.TrimSpace(svc.Annotations[keys.target]),
				svc.Namespace); err == nil {
				return []string{target.String()}
			}
		}
		return nil
	})
	c.services.OnChange(func(change informers.Change[*corev1.Service]) {
		for _, svc := range byTargetAnnotation(change.Name.String()) {
			d.add(svc.Namespace)
		}
	})
	return d
}

func (d *definer) add(namespace string) { d.runner.Add(d.configMapIn(namespace), queue.Live) }

func (d *definer) objectChanged(o *object) {
	// A StatefulSet without annotations matters too, since a hand-written entry may hold its size.
	if o.isAnnotated() || o.ref.Kind == kindStatefulSet && d.configMaps.Get(d.configMapIn(o.ref.Namespace)) != nil {
		d.add(o.ref.Namespace)
	}
}

func (d *definer) Keys() []plan.Key {
	keys := sets.New(d.configMaps.Names()...)
	for _, o := range d.objects.annotated(allNamespaces) {
		keys.Insert(d.configMapIn(o.ref.Namespace))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for namespace := range d.nextWrite {
		keys.Insert(d.configMapIn(namespace))
	}
	return keys.UnsortedList()
}

func (d *definer) Sync(ctx context.Context, key plan.Key) (controller.Result, error) {
	if !d.Local.Health.State().Healthy {
		return controller.Result{Unknown: true}, nil // Every key is requeued when the cluster recovers.
	}
	if due, waits := d.batchEnd(key.Namespace); waits {
		return controller.Result{Unknown: true, WakeAt: due}, nil
	}
	next, err := d.confirmedDraft(ctx, key)
	current := next.in.configMap
	if !maps.Equal(next.data, current.Data) || slices.ContainsFunc(current.OwnerReferences, isSkupperSite) {
		saveErr := d.save(ctx, current, next.data)
		if saveErr != nil {
			err = saveErr
			next.problems = append(next.problems, lastingWriteProblems(current, saveErr)...)
		} else if !d.manager.Writer.DryRun {
			d.beginBatch(key.Namespace)
		}
	}
	return controller.Result{Report: report.Report{Problems: next.problems}, Unmet: len(next.problems) > 0}, err
}

func (d *definer) beginBatch(namespace string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.nextWrite[namespace] = time.Now().Add(batchWindow)
}

// batchEnd returns when a namespace's ConfigMap may be written again, if that is not now.
func (d *definer) batchEnd(namespace string) (due time.Time, waits bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if due := d.nextWrite[namespace]; time.Now().Before(due) {
		return due, true
	}
	delete(d.nextWrite, namespace)
	return time.Time{}, false
}

// confirmedDraft returns a draft that removes an entry only if a consistent read of the entry's
// objects agrees with the cache. A new leader's cache may lack an object that the old leader has
// just exposed. If a read fails, the entry stays, and the draft is valid despite the error.
func (d *definer) confirmedDraft(ctx context.Context, key plan.Key) (*draft, error) {
	first := d.draft(key, nil)
	if len(first.unconfirmed) == 0 {
		return first, nil
	}
	confirmed := sets.New[string]()
	var failure error
	for address, def := range first.unconfirmed {
		err := d.objects.confirm(ctx, key.Namespace, def)
		if err == nil {
			confirmed.Insert(address)
			continue
		}
		failure = err
		if !errors.Is(err, kube.ErrCacheBehind) {
			break
		}
	}
	return d.draft(key, confirmed), failure
}

func (d *definer) draft(key plan.Key, confirmed sets.Set[string]) *draft {
	return newDraft(draftInput{
		configMap: d.configMapOrStub(key.Namespace),
		annotated: d.objects.annotated(key.Namespace),
		object:    d.objects.get,
		service:   d.services.Get,
		confirmed: confirmed,
		storedDefinitions: func(o *object) (definitions []definition.Definition) {
			for _, svc := range d.servicesTargeting(o) {
				definitions = append(definitions, storedDefinition(svc))
			}
			return definitions
		},
	})
}

// save writes the ConfigMap on condition that its resourceVersion is the one that was read, so
// that no hand edit is lost. It removes the owner reference to Skupper's site, and it deletes a
// ConfigMap that we created once that is empty.
func (d *definer) save(ctx context.Context, current *corev1.ConfigMap, data map[string]string) error {
	client := d.manager.Local.Client.CoreV1().ConfigMaps(current.Namespace)
	do := func(verb string, request func(context.Context) error) error {
		return d.manager.Writer.Do(ctx, writer.Write{
			Controller: name, Verb: verb, Resource: "configmaps", Name: cache.MetaObjectToName(current),
			Describe: func() []writer.Difference { return describeChanges(current, data) },
		}, request)
	}
	next := *current
	next.Data, next.OwnerReferences = data, slices.DeleteFunc(slices.Clone(current.OwnerReferences), isSkupperSite)
	switch {
	case current.ResourceVersion == "":
		next.Labels = map[string]string{
			meta.LabelManagedBy: meta.ManagedBy, meta.LabelInstance: d.manager.Writer.Instance,
		}
		return do("create", func(ctx context.Context) error {
			_, err := client.Create(ctx, &next, metav1.CreateOptions{})
			return err
		})
	case len(data)+len(current.BinaryData) == 0 && meta.IsGenerated(current):
		return do("delete", func(ctx context.Context) error {
			return client.Delete(ctx, current.Name, *metav1.NewRVDeletionPrecondition(current.ResourceVersion))
		})
	}
	return do("update", func(ctx context.Context) error {
		_, err := client.Update(ctx, &next, metav1.UpdateOptions{})
		return err
	})
}

// describeChanges says what save would change: the owner, and each address whose entry differs
// from data.
func describeChanges(current *corev1.ConfigMap, data map[string]string) (differences []writer.Difference) {
	if slices.ContainsFunc(current.OwnerReferences, isSkupperSite) {
		differences = append(differences, writer.Difference{
			Service: cache.MetaObjectToName(current),
			Text: "the ConfigMap is owned by Skupper's site and would be deleted with it; " +
				"it should have no such owner",
		})
	}
	for address := range sets.KeySet(current.Data).Union(sets.KeySet(data)) {
		if is, want := current.Data[address], data[address]; is != want {
			differences = append(differences, writer.Difference{
				Service: plan.Key{Namespace: current.Namespace, Name: address},
				Text: fmt.Sprintf("its entry in the ConfigMap %s is %s, and should be %s",
					current.Name, cmp.Or(is, "missing"), cmp.Or(want, "removed")),
			})
		}
	}
	return differences
}

// lastingWriteProblems returns a problem for a failed write that a retry won't fix.
func lastingWriteProblems(configMap *corev1.ConfigMap, err error) []meta.Problem {
	about := plan.Reference("v1", "ConfigMap", configMap)
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
	case apierrors.IsForbidden(err):
		return []meta.Problem{meta.ForbiddenProblem(err).On(about)}
	case apierrors.IsInvalid(err):
		return []meta.Problem{meta.ProblemOf(meta.ReasonRejected, err).
			WithFix("correct the ConfigMap, which must not be immutable, or the admission policy that denies it").
			On(about)}
	}
	return nil
}
