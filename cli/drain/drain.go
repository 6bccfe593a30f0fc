package drain

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// parse reads arguments of the form NAMESPACE or NAMESPACE/NAME. None means the whole cluster.
func parse(args []string) ([]report.Drain, error) {
	if len(args) == 0 {
		return []report.Drain{{}}, nil
	}
	drains := make([]report.Drain, len(args))
	for i, arg := range args {
		namespace, name, named := strings.Cut(strings.ToLower(strings.TrimSpace(arg)), "/")
		drains[i] = report.Drain{Namespace: namespace, Name: name}
		if len(validation.IsDNS1123Label(namespace)) > 0 || named && len(validation.IsDNS1123Label(name)) > 0 {
			return nil, fmt.Errorf("%q is neither a namespace nor a Service; write shop or shop/web", arg)
		}
		if report.DrainOf(drains[i].Service()) != drains[i] {
			return nil, fmt.Errorf("%q would drain more than it names, because %s stands for %s; name single Services", arg, drains[i].Service(), report.DrainOf(drains[i].Service()))
		}
	}
	return drains, nil
}

// store records a drain in its cluster. Repeating it changes nothing.
func store(ctx context.Context, client kube.Clientset, d report.Drain) error {
	name := d.Service()
	if d.Name == "" {
		// A headless Service without a selector takes no ClusterIP and has no endpoints.
		_, err := client.CoreV1().Services(name.Namespace).Create(ctx, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: name.Name, Annotations: map[string]string{meta.AnnotationDrain: "true"}},
			Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
		}, metav1.CreateOptions{})
		if !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return annotate(ctx, client, name, `"true"`)
}

// remove ends a drain. It is no error if there is none.
func remove(ctx context.Context, client kube.Clientset, d report.Drain) error {
	name := d.Service()
	if d.Name == "" {
		return kube.IgnoreNotFound(client.CoreV1().Services(name.Namespace).Delete(ctx, name.Name, metav1.DeleteOptions{}))
	}
	return annotate(ctx, client, name, "null")
}

func annotate(ctx context.Context, client kube.Clientset, name cache.ObjectName, jsonValue string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, meta.AnnotationDrain, jsonValue)
	_, err := client.CoreV1().Services(name.Namespace).Patch(ctx, name.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// list returns the drains of one namespace, or of the cluster if that is "".
func list(ctx context.Context, client kube.Clientset, namespace string) ([]report.Drain, error) {
	drains := []report.Drain{}
	err := remotes.EachListed(ctx, client.CoreV1().Services(namespace).List, func(svc *corev1.Service) {
		if drained, _ := meta.IsDrained(svc); drained {
			drains = append(drains, report.DrainOf(cache.MetaObjectToName(svc)))
		}
	})
	return drains, err
}
