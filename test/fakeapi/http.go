package fakeapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	restwatch "k8s.io/client-go/rest/watch"
	k8stesting "k8s.io/client-go/testing"
)

// This file answers client-go's HTTP requests without any socket.

// These resources are served.
var (
	Services       = corev1.SchemeGroupVersion.WithResource("services")
	Namespaces     = corev1.SchemeGroupVersion.WithResource("namespaces")
	Nodes          = corev1.SchemeGroupVersion.WithResource("nodes")
	EndpointSlices = discoveryv1.SchemeGroupVersion.WithResource("endpointslices")
)

var kinds = map[schema.GroupVersionResource]schema.GroupVersionKind{
	Services:       corev1.SchemeGroupVersion.WithKind("Service"),
	Namespaces:     corev1.SchemeGroupVersion.WithKind("Namespace"),
	Nodes:          corev1.SchemeGroupVersion.WithKind("Node"),
	EndpointSlices: discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice"),
}

var encoder = scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme),
	schema.GroupVersions{corev1.SchemeGroupVersion, discoveryv1.SchemeGroupVersion})

// Config returns the configuration of a client. Two servers need different names.
func (s *Server) Config(name string) *rest.Config {
	mux := http.NewServeMux()
	for _, prefix := range []string{"/api/{version}", "/apis/{group}/{version}"} {
		for _, path := range []string{
			"/{resource}", "/namespaces/{namespace}/{resource}", "/namespaces/{namespace}/{resource}/{name}",
		} {
			mux.HandleFunc(prefix+path, func(http.ResponseWriter, *http.Request) {})
		}
	}
	return &rest.Config{
		Host:          "http://" + name + ".invalid",
		WrapTransport: func(http.RoundTripper) http.RoundTripper { return transport{s, mux} },
	}
}

type transport struct {
	*Server
	// paths only parses a request's path into its values.
	paths *http.ServeMux
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	t.paths.ServeHTTP(httptest.NewRecorder(), request)
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Request: request}
	response.Header.Set("Content-Type", runtime.ContentTypeProtobuf)

	resource := schema.GroupVersionResource{
		Group: request.PathValue("group"), Version: request.PathValue("version"),
		Resource: request.PathValue("resource"),
	}
	var options metav1.ListOptions
	err := scheme.ParameterCodec.DecodeParameters(request.URL.Query(), corev1.SchemeGroupVersion, &options)
	var obj runtime.Object
	switch _, served := kinds[resource]; {
	case err != nil:
	case !served:
		err = apierrors.NewNotFound(resource.GroupResource(), "")
	case options.Watch:
		response.Body, err = t.watch(request, resource, options)
		if err == nil {
			return response, nil
		}
	default:
		obj, err = t.answer(request, resource, options)
	}
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		response.StatusCode, obj = int(refusal.ErrStatus.Code), &refusal.ErrStatus
	} else if err != nil {
		return nil, err
	}
	// Requests may share an error, and encoding sets its kind for a moment.
	body, err := runtime.Encode(encoder, obj.DeepCopyObject())
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, err
}

func (t transport) answer(
	request *http.Request, resource schema.GroupVersionResource, options metav1.ListOptions,
) (runtime.Object, error) {
	namespace, name := request.PathValue("namespace"), request.PathValue("name")
	if request.Method == http.MethodGet && name == "" {
		return t.list(resource, namespace, options)
	}
	if request.Method == http.MethodGet {
		return t.fake.Invokes(k8stesting.NewGetAction(resource, namespace, name), nil)
	}
	data, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	sent, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), data)
	if err != nil {
		return nil, err
	}
	switch request.Method {
	case http.MethodPost:
		dryRun := metav1.CreateOptions{DryRun: request.URL.Query()["dryRun"]}
		return t.fake.Invokes(k8stesting.NewCreateActionWithOptions(resource, namespace, sent, dryRun), nil)
	case http.MethodPut:
		return t.fake.Invokes(k8stesting.NewUpdateAction(resource, namespace, sent), nil)
	}
	_, err = t.fake.Invokes(k8stesting.NewDeleteActionWithOptions(resource, namespace, name,
		*sent.(*metav1.DeleteOptions)), nil)
	return &metav1.Status{Status: metav1.StatusSuccess}, err
}

// list returns all that matches in one page. The only field selector that it knows is that of a name.
func (t transport) list(
	resource schema.GroupVersionResource, namespace string, options metav1.ListOptions,
) (runtime.Object, error) {
	list, err := t.fake.Invokes(k8stesting.NewListAction(resource, kinds[resource], namespace, options), nil)
	if err != nil {
		return nil, err
	}
	byLabel, byField, _ := k8stesting.ExtractFromListOptions(options)
	items, err := apimeta.ExtractList(list)
	if err != nil {
		return nil, err
	}
	items = slices.DeleteFunc(items, func(item runtime.Object) bool {
		obj := item.(Object)
		return !byLabel.Matches(labels.Set(obj.GetLabels())) ||
			!byField.Matches(fields.Set{"metadata.name": obj.GetName()})
	})
	return list, apimeta.SetList(list, items)
}

// watch streams the events of all namespaces, until the request or its timeoutSeconds ends.
func (t transport) watch(
	request *http.Request, resource schema.GroupVersionResource, options metav1.ListOptions,
) (io.ReadCloser, error) {
	events, err := t.fake.InvokesWatch(k8stesting.NewWatchAction(resource, request.PathValue("namespace"), options))
	if err != nil {
		return nil, err
	}
	body, stream := io.Pipe()
	frames := protobuf.LengthDelimitedFramer.NewFrameWriter(stream)
	out := restwatch.NewEncoder(streaming.NewEncoder(frames, protobuf.NewRawSerializer(scheme.Scheme, scheme.Scheme)),
		encoder)
	ctx, cancel := context.WithTimeout(request.Context(), time.Duration(*options.TimeoutSeconds)*time.Second)
	context.AfterFunc(ctx, events.Stop)
	go func() {
		defer cancel()
		defer stream.Close()
		for e := range events.ResultChan() {
			// All watches share the object, and encoding sets its kind for a moment.
			e.Object = e.Object.DeepCopyObject()
			if out.Encode(&e) != nil || e.Type == watch.Error {
				return
			}
		}
	}()
	return body, nil
}
