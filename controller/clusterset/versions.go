package clusterset

import (
	"context"
	"encoding/json"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
	mcsclient "sigs.k8s.io/mcs-api/pkg/client/clientset/versioned/typed/apis/v1beta1"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/writer"
)

var v1alpha1 = schema.GroupVersion{Group: mcs.GroupName, Version: "v1alpha1"}

// alphaCodecs read and write v1alpha1 with the Go types of v1beta1, which has the same fields.
var alphaCodecs = func() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(v1alpha1, &mcs.ServiceExport{}, &mcs.ServiceExportList{}, &mcs.ServiceImport{},
		&mcs.ServiceImportList{})
	metav1.AddToGroupVersion(scheme, v1alpha1)
	return serializer.NewCodecFactory(scheme).WithoutConversion()
}()

type mcsClient[T kube.Object, List runtime.Object] interface {
	informers.Reader[T, List]
	writer.ObjectClient[T]
	UpdateStatus(context.Context, T, metav1.UpdateOptions) (T, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
}

// mcsResource reaches one resource under whichever version a cluster serves.
type mcsResource[T kube.Object, List runtime.Object] struct {
	client      func(*mcsclient.MulticlusterV1beta1Client, string) mcsClient[T, List]
	beta, alpha *mcsclient.MulticlusterV1beta1Client
	// alphaOnly is what the latest list found.
	alphaOnly atomic.Bool
}

type (
	exportResource = mcsResource[*mcs.ServiceExport, *mcs.ServiceExportList]
	importResource = mcsResource[*mcs.ServiceImport, *mcs.ServiceImportList]
)

func newMCSResources(client *kube.Client) (*exportResource, *importResource, error) {
	beta, err := mcsclient.NewForConfigAndClient(client.Config, client.HTTP)
	if err != nil {
		return nil, nil, err
	}
	config := rest.CopyConfig(client.Config)
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/apis", &v1alpha1, alphaCodecs
	alpha, err := rest.RESTClientForConfigAndClient(config, client.HTTP)
	exports := &exportResource{beta: beta, alpha: mcsclient.New(alpha)}
	exports.client = func(
		c *mcsclient.MulticlusterV1beta1Client, namespace string,
	) mcsClient[*mcs.ServiceExport, *mcs.ServiceExportList] {
		return c.ServiceExports(namespace)
	}
	imports := &importResource{beta: beta, alpha: exports.alpha}
	imports.client = func(
		c *mcsclient.MulticlusterV1beta1Client, namespace string,
	) mcsClient[*mcs.ServiceImport, *mcs.ServiceImportList] {
		return c.ServiceImports(namespace)
	}
	return exports, imports, err
}

// in is the accessor for a namespace, as a generated client has it.
func (r *mcsResource[T, List]) in(namespace string) namespacedResource[T, List] {
	version := r.beta
	if r.alphaOnly.Load() {
		version = r.alpha
	}
	return namespacedResource[T, List]{r.client(version, namespace), r, namespace}
}

// namespacedResource chooses the version anew for each list and watch, since an
// informer keeps it for good.
type namespacedResource[T kube.Object, L runtime.Object] struct {
	mcsClient[T, L]
	resource  *mcsResource[T, L]
	namespace string
}

func (n namespacedResource[T, L]) List(ctx context.Context, opts metav1.ListOptions) (L, error) {
	r := n.resource
	list, err := r.client(r.beta, n.namespace).List(ctx, opts)
	alphaOnly := apierrors.IsNotFound(err)
	if alphaOnly {
		list, err = r.client(r.alpha, n.namespace).List(ctx, opts)
	}
	if err == nil {
		r.alphaOnly.Store(alphaOnly)
	}
	return list, err
}

func (n namespacedResource[T, L]) Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	return n.resource.in(n.namespace).mcsClient.Watch(ctx, opts)
}

// UpdateStatus also works with a CRD that has no status subresource, for which the server answers
// NotFound. If the object itself is gone, the patch gets that answer too.
func (n namespacedResource[T, L]) UpdateStatus(ctx context.Context, obj T, opts metav1.UpdateOptions) (T, error) {
	updated, err := n.mcsClient.UpdateStatus(ctx, obj, opts)
	if !apierrors.IsNotFound(err) {
		return updated, err
	}
	patch, err := statusPatch(obj)
	if err != nil {
		return updated, err
	}
	return n.Patch(ctx, obj.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
}

// statusPatch sets only the status, since an update would drop the fields that another vendor's CRD adds.
// Without the subresource that write raises the generation. The conditions name the new one, or each
// write would call for the next.
func statusPatch(obj metav1.Object) ([]byte, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	found, _, _ := unstructured.NestedFieldNoCopy(fields, "status", "conditions")
	conditions, _ := found.([]any)
	for _, item := range conditions {
		if condition, _ := item.(map[string]any); condition["observedGeneration"] == obj.GetGeneration() {
			condition["observedGeneration"] = obj.GetGeneration() + 1
		}
	}
	return json.Marshal(map[string]any{
		"metadata": map[string]string{"resourceVersion": obj.GetResourceVersion()}, "status": fields["status"],
	})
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
