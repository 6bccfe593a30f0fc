package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// parse reads arguments of the form NAMESPACE or NAMESPACE/NAME. None means the whole cluster.
func parse(source string, args []string) ([]report.Drain, error) {
	if len(args) == 0 {
		return []report.Drain{{Source: source}}, nil
	}
	drains := make([]report.Drain, len(args))
	for i, arg := range args {
		namespace, name, named := strings.Cut(strings.ToLower(strings.TrimSpace(arg)), "/")
		d := report.Drain{Namespace: namespace, Name: name}
		if len(validation.IsDNS1123Label(namespace)) > 0 || named && len(validation.IsDNS1123Label(name)) > 0 {
			return nil, fmt.Errorf("%q is neither a namespace nor a Service; write shop or shop/web", arg)
		}
		if report.DrainOf(d.Service()) != d {
			return nil, fmt.Errorf("%q would drain more than it names, because %s stands for %s; name single Services",
				arg, d.Service(), report.DrainOf(d.Service()))
		}
		d.Source = source
		drains[i] = d
	}
	return drains, nil
}

func ofSource(drains []report.Drain, source string) []report.Drain {
	return slices.DeleteFunc(append([]report.Drain{}, drains...), func(d report.Drain) bool {
		return d.Source != source
	})
}

func containsAny(stored, drains []report.Drain) bool {
	return slices.ContainsFunc(drains, func(d report.Drain) bool { return slices.Contains(stored, d) })
}

func verbFor(undo bool) string {
	if undo {
		return "undo the drain of"
	}
	return "drain"
}

// applyEach goes on after a drain that can't be written.
func applyEach(changed []report.Drain, apply func(report.Drain) error) error {
	var errs []error
	for _, d := range changed {
		if err := apply(d); err != nil {
			errs = append(errs, err)
		}
	}
	if len(errs) > 0 && len(errs) < len(changed) {
		errs = append(errs, errors.New("the change is stored for the other arguments"))
	}
	return errors.Join(errs...)
}

// write stores a drain or removes it. Repeating it changes nothing.
func write(ctx context.Context, client kube.Clientset, d report.Drain, drained bool) error {
	name := d.Service()
	if name.Name != meta.DrainMarker {
		value := "null"
		if drained {
			value = `"true"`
		}
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, meta.AnnotationDrain, value)
		_, err := client.CoreV1().Services(name.Namespace).
			Patch(ctx, name.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}
	// A marker holds several drains, which others may be changing at the same time.
	isRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultBackoff, isRace, func() error {
		services := client.CoreV1().Services(name.Namespace)
		marker, err := services.Get(ctx, name.Name, metav1.GetOptions{})
		exists := err == nil
		if apierrors.IsNotFound(err) {
			// A headless Service without a selector takes no ClusterIP and has no endpoints.
			marker = &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
				Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
			}
		} else if err != nil {
			return err
		}
		mark(marker, d, drained)
		needed := metav1.HasAnnotation(marker.ObjectMeta, meta.AnnotationDrain) ||
			metav1.HasAnnotation(marker.ObjectMeta, meta.AnnotationDrainSources)
		switch {
		case needed && exists:
			_, err = services.Update(ctx, marker, metav1.UpdateOptions{})
		case needed:
			_, err = services.Create(ctx, marker, metav1.CreateOptions{})
		case exists:
			err = kube.IgnoreNotFound(services.Delete(ctx, name.Name,
				*metav1.NewRVDeletionPrecondition(marker.ResourceVersion)))
		default:
			err = nil
		}
		return err
	})
}

// mark adds a drain to a marker's annotations, or takes it out. All else that they say stays.
func mark(marker *corev1.Service, d report.Drain, drained bool) {
	key, value := meta.AnnotationDrain, ""
	if drained {
		value = "true"
	}
	if d.Source != "" {
		stored, invalid := report.SourceDrainsOf(marker)
		stored = slices.DeleteFunc(stored, func(other report.Drain) bool { return other == d })
		if drained {
			stored = append(stored, d)
		}
		entries := sets.New(invalid...)
		for _, other := range stored {
			entries.Insert(other.Entry())
		}
		key, value = meta.AnnotationDrainSources, strings.Join(sets.List(entries), ",")
	}
	if value == "" {
		delete(marker.Annotations, key)
	} else {
		metav1.SetMetaDataAnnotation(&marker.ObjectMeta, key, value)
	}
}
