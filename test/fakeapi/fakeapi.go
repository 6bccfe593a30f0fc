// Package fakeapi is an API server in memory, for quick tests of the writer and the reconcilers on a
// fake clock. Whatever depends on the real server's behaviour is tested with test/lab instead.
package fakeapi

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	fakecorev1 "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	typeddiscoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"
	fakediscoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1/fake"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube"
)

// Object is any API object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Server adds to client-go's fakes what the writer relies on: UIDs, resource
// versions, preconditions, dry runs, and watches that can be late.
type Server struct {
	// Clientset is nil, so a request to any other API group panics.
	kube.Clientset

	// Intercept, if set, sees each request but a watch, and can make it fail.
	Intercept func(k8stesting.Action) error
	// Webhook, if set, changes each object before it is stored.
	Webhook func(Object)
	// Late holds the watch events back, until Deliver.
	Late bool

	fake    k8stesting.Fake
	tracker k8stesting.ObjectTracker

	mu      sync.Mutex
	version int
	// watches has every watch so far. One that was stopped ignores events.
	watches map[schema.GroupVersionResource][]fakeWatch
	// sent has the events so far, for a watch that starts from an earlier version.
	sent map[schema.GroupVersionResource][]event
	// pending has the events that Late has held back.
	pending []func()
}

type fakeWatch struct {
	*watch.RaceFreeFakeWatcher
	selector labels.Selector
}

type event struct {
	kind    watch.EventType
	obj     Object
	version int
}

func (w fakeWatch) send(e event) {
	if w.selector.Matches(labels.Set(e.obj.GetLabels())) {
		w.Action(e.kind, e.obj.DeepCopyObject())
	} else {
		w.Delete(e.obj.DeepCopyObject())
	}
}

// CoreV1 implements kube.Clientset.
func (s *Server) CoreV1() typedcorev1.CoreV1Interface {
	return &fakecorev1.FakeCoreV1{Fake: &s.fake}
}

// DiscoveryV1 implements kube.Clientset.
func (s *Server) DiscoveryV1() typeddiscoveryv1.DiscoveryV1Interface {
	return &fakediscoveryv1.FakeDiscoveryV1{Fake: &s.fake}
}

// New returns a server without objects.
func New() *Server {
	s := &Server{
		tracker: k8stesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder()),
		watches: map[schema.GroupVersionResource][]fakeWatch{},
		sent:    map[schema.GroupVersionResource][]event{},
	}
	s.fake.AddReactor("*", "*", func(action k8stesting.Action) (bool, runtime.Object, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.Intercept != nil {
			if err := s.Intercept(action); err != nil {
				return true, nil, err
			}
		}
		obj, err := s.serve(action)
		return true, obj, err
	})
	s.fake.AddWatchReactor("*", func(action k8stesting.Action) (bool, watch.Interface, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		restrictions := action.(k8stesting.WatchAction).GetWatchRestrictions()
		w := fakeWatch{watch.NewRaceFreeFake(), restrictions.Labels}
		from, _ := strconv.Atoi(restrictions.ResourceVersion)
		for _, e := range s.sent[action.GetResource()] {
			if from > 0 && e.version > from {
				w.send(e)
			}
		}
		s.watches[action.GetResource()] = append(s.watches[action.GetResource()], w)
		return true, w, nil
	})
	return s
}

func (s *Server) serve(action k8stesting.Action) (runtime.Object, error) {
	resource := action.GetResource()
	switch action := action.(type) {
	case k8stesting.CreateActionImpl:
		obj := action.Object.(Object)
		if svc, ok := obj.(*corev1.Service); ok && len(svc.Spec.Ports) == 0 {
			return nil, apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, svc.Name, nil)
		}
		if s.Find(resource, obj.GetNamespace(), obj.GetName()) != nil {
			return nil, apierrors.NewAlreadyExists(resource.GroupResource(), obj.GetName())
		}
		if len(action.CreateOptions.DryRun) > 0 {
			return obj, nil
		}
		return obj, s.store(resource, obj)
	case k8stesting.UpdateActionImpl:
		obj := action.Object.(Object)
		if old := s.Find(resource, obj.GetNamespace(), obj.GetName()); old == nil ||
			old.GetResourceVersion() != obj.GetResourceVersion() {
			return nil, apierrors.NewConflict(resource.GroupResource(), obj.GetName(), errors.New("it has changed"))
		}
		return obj, s.store(resource, obj)
	case k8stesting.DeleteActionImpl:
		old, conditions := s.Find(resource, action.Namespace, action.Name), action.DeleteOptions.Preconditions
		if old == nil {
			return nil, apierrors.NewNotFound(resource.GroupResource(), action.Name)
		}
		if conditions != nil && *conditions.UID != old.GetUID() {
			return nil, apierrors.NewConflict(resource.GroupResource(), action.Name, errors.New("it has another UID"))
		}
		s.notify(resource, watch.Deleted, old)
		return nil, s.tracker.Delete(resource, action.Namespace, action.Name)
	}
	_, obj, err := k8stesting.ObjectReaction(s.tracker)(action)
	if list, ok := obj.(metav1.ListInterface); ok && action.GetVerb() == "list" {
		list.SetResourceVersion(strconv.Itoa(s.version))
	}
	return obj, err
}

// Find returns a copy of a stored object, or nil.
func (s *Server) Find(resource schema.GroupVersionResource, namespace, name string) Object {
	obj, _ := s.tracker.Get(resource, namespace, name) // It is nil if there is none.
	found, _ := obj.(Object)
	return found
}

func (s *Server) store(resource schema.GroupVersionResource, obj Object) error {
	if s.Webhook != nil {
		s.Webhook(obj)
	}
	if svc, ok := obj.(*corev1.Service); ok && svc.Spec.ClusterIP == "" &&
		svc.Spec.Type != corev1.ServiceTypeExternalName {
		svc.Spec.ClusterIP = fmt.Sprint("10.96.0.", s.version)
		svc.Spec.ClusterIPs = []string{svc.Spec.ClusterIP}
	}
	if svc, ok := obj.(*corev1.Service); ok && svc.Spec.Type != corev1.ServiceTypeExternalName {
		defaultFamilies(&svc.Spec)
	}
	if obj.GetUID() != "" {
		s.notify(resource, watch.Modified, obj)
		return s.tracker.Update(resource, obj, obj.GetNamespace())
	}
	obj.SetUID(uuid.NewUUID())
	s.notify(resource, watch.Added, obj)
	return s.tracker.Create(resource, obj, obj.GetNamespace())
}

// notify gives an object its next version, and sends the event.
func (s *Server) notify(resource schema.GroupVersionResource, kind watch.EventType, obj Object) {
	s.version++
	obj.SetResourceVersion(strconv.Itoa(s.version))
	watches, e := s.watches[resource], event{kind, obj.DeepCopyObject().(Object), s.version}
	send := func() {
		s.sent[resource] = append(s.sent[resource], e)
		for _, w := range watches {
			w.send(e)
		}
	}
	if s.Late {
		s.pending = append(s.pending, send)
	} else {
		send()
	}
}

// defaultFamilies does what a dual-stack cluster would.
func defaultFamilies(spec *corev1.ServiceSpec) {
	if len(spec.IPFamilies) == 0 {
		spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	}
	prefersBoth := ptr.Deref(spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicyPreferDualStack
	if !prefersBoth && spec.ClusterIP != corev1.ClusterIPNone {
		return
	}
	for _, family := range []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol} {
		if !slices.Contains(spec.IPFamilies, family) {
			spec.IPFamilies = append(spec.IPFamilies, family)
		}
	}
}

// Put stores an object, as a client that nothing intercepts.
func (s *Server) Put(resource schema.GroupVersionResource, obj Object) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store(resource, obj)
}

// Replace is Put for an object that may exist under another UID and version.
func (s *Server) Replace(resource schema.GroupVersionResource, obj Object) error {
	if old := s.Find(resource, obj.GetNamespace(), obj.GetName()); old != nil {
		obj.SetUID(old.GetUID())
	}
	return s.Put(resource, obj)
}

// Remove deletes an object if it exists, as a client that nothing intercepts.
func (s *Server) Remove(resource schema.GroupVersionResource, namespace, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.serve(k8stesting.NewDeleteAction(resource, namespace, name))
	return kube.IgnoreNotFound(err)
}

// Slices returns copies of a namespace's EndpointSlices.
func (s *Server) Slices(namespace string) []discoveryv1.EndpointSlice {
	list, err := s.tracker.List(EndpointSlices, kinds[EndpointSlices], namespace)
	utilruntime.Must(err) // The scheme knows the kind.
	return list.(*discoveryv1.EndpointSliceList).Items
}

// Pending returns how many events are held back.
func (s *Server) Pending() int { return len(s.pending) }

// Deliver sends the oldest n events that were held back.
func (s *Server) Deliver(n int) {
	for _, send := range s.pending[:n] {
		send()
	}
	s.pending = s.pending[n:]
}

// DropPending loses the events that were held back, and holds back no more.
func (s *Server) DropPending() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Late, s.pending = false, nil
}

// FailWatches ends each watch of a resource with an error.
func (s *Server) FailWatches(resource schema.GroupVersionResource, err *apierrors.StatusError) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.watches[resource] {
		w.Error(&err.ErrStatus)
	}
}

// Watches returns how many watches of a resource were begun.
func (s *Server) Watches(resource schema.GroupVersionResource) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.watches[resource])
}
