package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/svcbridge/svcbridge/kube"
)

// events writes Kubernetes Events while this replica leads.
type events struct {
	manager *Manager
	// recorder is set before the first worker starts, and stays nil in a dry run.
	recorder record.EventRecorder
}

func newEvents(m *Manager) *events { return &events{manager: m} }

func (e *events) start(ctx context.Context) (stop func()) {
	if e.manager.DryRun {
		return func() {}
	}
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// Many origins share the Lease as their subject, and each is reported only
		// once. By default they would be merged after 10 and dropped after 25.
		KeyFunc: func(event *corev1.Event) (string, string) {
			group, message := record.EventAggregatorByReasonFunc(event)
			return group + message, message
		},
		BurstSize: 200,
		QPS:       1,
		// The default of 4,096 fills for a long while, and then holds megabytes.
		LRUCacheSize: 256,
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: e.manager.Local.Client.CoreV1().Events("")})
	e.recorder = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: kube.ManagedBy})
	return broadcaster.Shutdown
}

// subjectFor returns an origin's Service or, failing that, the daemon's Lease.
func (e *events) subjectFor(origin kube.Origin) corev1.ObjectReference {
	for _, svc := range e.manager.Writer.Services(origin) {
		if svc.DeletionTimestamp == nil {
			return Reference("v1", "Service", svc)
		}
	}
	lease := kube.ElectionLease(e.manager.Namespace, e.manager.Instance)
	return corev1.ObjectReference{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Namespace: lease.Namespace, Name: lease.Name}
}

// Reference names a local object as the subject of an Event.
func Reference(apiVersion, kind string, obj metav1.Object) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: apiVersion, Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID()}
}

// Event records an Event, without waiting. Only workers may call it.
func (m *Manager) Event(about corev1.ObjectReference, eventType, reason, message string) {
	if m.events.recorder != nil {
		m.events.recorder.Event(&about, eventType, reason, message)
	}
}
