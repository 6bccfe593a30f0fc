package expose

import (
	"context"
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/expose/definition"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

const (
	kindDeployment  = "Deployment"
	kindStatefulSet = "StatefulSet"
	kindDaemonSet   = "DaemonSet"
	kindService     = "Service"
)

// allNamespaces is the index value under which every annotated object is found.
const allNamespaces = metav1.NamespaceAll

// object is what we read of a workload or a Service.
type object struct {
	ref     corev1.ObjectReference
	created time.Time
	// keys names the annotations that the object uses. It is nil if the object doesn't opt in.
	keys        *annotationKeys
	annotations map[string]string
	selector    metav1.LabelSelector
	// ports are the Service's ports, or the ports of the workload's containers.
	ports []corev1.ServicePort
	// firstContainerPorts is how many of ports, from the start, belong to the first container.
	firstContainerPorts int
	// sidecarPorts holds the numbers of the ports that native sidecars declare.
	sidecarPorts []int32
	// replicas and serviceName are set only for a StatefulSet.
	replicas    int32
	serviceName string
}

func (o *object) isAnnotated() bool { return o != nil && o.keys != nil }

// objectLookup returns a cached object, or nil.
type objectLookup func(kind string, name plan.Key) *object

// objects caches every kind that can be annotated.
type objects struct {
	keySets []*annotationKeys
	kinds   map[string]kindCache
	// changed is called with the old and then the new version of an object, when a field that we
	// read has changed.
	changed func(*object)
}

type kindCache struct {
	get func(plan.Key) *object
	// annotated returns the objects in a scope, as objects.annotated does.
	annotated func(string) []*object
	confirm   func(context.Context, plan.Key) (bool, error)
}

func newObjects(local *informers.Cluster, keySets []*annotationKeys, changed func(*object)) *objects {
	c := &objects{keySets: keySets, kinds: map[string]kindCache{}, changed: changed}
	apps := local.Client.AppsV1()
	addKind(c, kindDeployment,
		informers.Inform(local, "deployments", apps.Deployments, informers.Options[*appsv1.Deployment]{
			Trim: func(d *appsv1.Deployment) {
				*d = appsv1.Deployment{
					ObjectMeta: c.trimMeta(d.ObjectMeta),
					Spec:       appsv1.DeploymentSpec{Selector: d.Spec.Selector, Template: onlyPorts(d.Spec.Template)},
				}
			},
		}), func(d *appsv1.Deployment, o *object) { o.setPods(d.Spec.Selector, d.Spec.Template) })

	addKind(c, kindDaemonSet,
		informers.Inform(local, "daemonsets", apps.DaemonSets, informers.Options[*appsv1.DaemonSet]{
			Trim: func(d *appsv1.DaemonSet) {
				*d = appsv1.DaemonSet{
					ObjectMeta: c.trimMeta(d.ObjectMeta),
					Spec:       appsv1.DaemonSetSpec{Selector: d.Spec.Selector, Template: onlyPorts(d.Spec.Template)},
				}
			},
		}), func(d *appsv1.DaemonSet, o *object) { o.setPods(d.Spec.Selector, d.Spec.Template) })

	addKind(c, kindStatefulSet,
		informers.Inform(local, "statefulsets", apps.StatefulSets, informers.Options[*appsv1.StatefulSet]{
			Trim: func(s *appsv1.StatefulSet) {
				*s = appsv1.StatefulSet{ObjectMeta: c.trimMeta(s.ObjectMeta), Spec: appsv1.StatefulSetSpec{
					Selector: s.Spec.Selector, Template: onlyPorts(s.Spec.Template), Replicas: s.Spec.Replicas,
					ServiceName: s.Spec.ServiceName,
				}}
			},
		}), func(s *appsv1.StatefulSet, o *object) {
			o.setPods(s.Spec.Selector, s.Spec.Template)
			o.replicas, o.serviceName = ptr.Deref(s.Spec.Replicas, 1), s.Spec.ServiceName
		})

	addKind(c, kindService, local.Services(labels.Everything()), func(svc *corev1.Service, o *object) {
		o.ref.APIVersion, o.selector.MatchLabels, o.ports = "v1", svc.Spec.Selector, svc.Spec.Ports
		if meta.IsGenerated(svc) {
			o.keys = nil // A generated Service's annotations are copies, so it can't opt in.
		}
	})
	return c
}

// addKind adds an informer. fill sets the fields that differ between kinds.
func addKind[T kube.Object](c *objects, kind string, informer *informers.Informer[T], fill func(T, *object)) {
	read := func(item T) *object {
		var none T
		if item == none || item.GetDeletionTimestamp() != nil {
			return nil
		}
		o := &object{
			ref: plan.Reference("apps/v1", kind, item), created: item.GetCreationTimestamp().Time,
			keys: c.keysOf(item.GetAnnotations()), annotations: item.GetAnnotations(),
		}
		fill(item, o)
		return o
	}
	index := informer.Index(func(item T) []string {
		if o := read(item); o.isAnnotated() {
			return []string{allNamespaces, o.ref.Namespace, o.ref.Namespace + "/" + o.address()}
		}
		return nil
	})
	c.kinds[kind] = kindCache{
		get: func(name plan.Key) *object { return read(informer.Get(name)) },
		annotated: func(value string) (found []*object) {
			for _, item := range index(value) {
				found = append(found, read(item))
			}
			return found
		},
		confirm: informer.Confirm,
	}
	informer.OnChange(func(change informers.Change[T]) {
		// Most updates of a workload change only its status, and are ignored.
		if before, after := read(change.Old), read(change.New); !reflect.DeepEqual(before, after) {
			for _, o := range []*object{before, after} {
				if o != nil {
					c.changed(o)
				}
			}
		}
	})
}

func (c *objects) keysOf(annotations map[string]string) *annotationKeys {
	for _, d := range c.keySets {
		if _, set := annotations[d.protocol]; set {
			return d
		}
	}
	return nil
}

func (c *objects) get(kind string, name plan.Key) *object {
	if cache, known := c.kinds[kind]; known {
		return cache.get(name)
	}
	return nil
}

// annotated returns the objects that opt in. The scope is allNamespaces, a namespace or
// namespace/address.
func (c *objects) annotated(scope string) (found []*object) {
	for _, cache := range c.kinds {
		found = append(found, cache.annotated(scope)...)
	}
	return found
}

// confirm reads the objects that a definition was derived from, and returns an error if the cache
// disagrees with the server.
func (c *objects) confirm(ctx context.Context, namespace string, d definition.Definition) error {
	for _, t := range d.Targets {
		if cache, known := c.kinds[t.Kind]; known && definition.IsObjectName(t.Name) {
			if _, err := cache.confirm(ctx, plan.Key{Namespace: namespace, Name: t.Name}); err != nil {
				return err
			}
		}
	}
	return nil
}

// trimMeta keeps only the metadata that we read. No selector can match an annotation, so every
// workload is cached, and each must be small.
func (c *objects) trimMeta(meta metav1.ObjectMeta) metav1.ObjectMeta {
	trimmed := metav1.ObjectMeta{
		Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion,
		CreationTimestamp: meta.CreationTimestamp, DeletionTimestamp: meta.DeletionTimestamp,
	}
	if d := c.keysOf(meta.Annotations); d != nil {
		for _, key := range []string{
			d.protocol, d.address, d.port, d.target, d.headless, skupperIngressOnly, skupperTLSCert, skupperTLSTrust,
		} {
			if value, set := meta.Annotations[key]; set {
				metav1.SetMetaDataAnnotation(&trimmed, key, value)
			}
		}
	}
	return trimmed
}

// onlyPorts keeps the ports of the containers and of the native sidecars. Other
// init containers have ended before a Pod is ready.
func onlyPorts(template corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	var spec corev1.PodSpec
	for i, container := range template.Spec.Containers {
		if i == 0 || len(container.Ports) > 0 {
			spec.Containers = append(spec.Containers, corev1.Container{Ports: container.Ports})
		}
	}
	for _, container := range template.Spec.InitContainers {
		if ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways && len(container.Ports) > 0 {
			spec.InitContainers = append(spec.InitContainers, corev1.Container{
				RestartPolicy: container.RestartPolicy, Ports: container.Ports,
			})
		}
	}
	return corev1.PodTemplateSpec{Spec: spec}
}

// setPods records a workload's selector and ports. onlyPorts must have trimmed the template.
func (o *object) setPods(selector *metav1.LabelSelector, template corev1.PodTemplateSpec) {
	o.selector = ptr.Deref(selector, metav1.LabelSelector{})
	for i, container := range slices.Concat(template.Spec.Containers, template.Spec.InitContainers) {
		for _, port := range container.Ports {
			o.ports = append(o.ports, corev1.ServicePort{
				Name: port.Name, Protocol: port.Protocol, Port: port.ContainerPort,
			})
			if i == 0 {
				o.firstContainerPorts++
			} else if i >= len(template.Spec.Containers) {
				o.sidecarPorts = append(o.sidecarPorts, port.ContainerPort)
			}
		}
	}
}
