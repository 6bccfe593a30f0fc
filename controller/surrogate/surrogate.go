package surrogate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
	"github.com/svcbridge/svcbridge/metrics"
	"github.com/svcbridge/svcbridge/queue"
)

const name = "surrogate"

// surrogates connects the planner to the local cluster.
type surrogates struct {
	manager    *controller.Manager
	planner    planner
	services   *informers.Informer[*corev1.Service]
	tracker    *tracker
	reconciler *controller.ServiceReconciler
}

func follow(m *controller.Manager, planner planner) {
	s := &surrogates{manager: m, planner: planner, services: m.Local.Services(labels.Everything())}
	s.tracker = &tracker{
		slices: m.Local.Slices().NewFollower(s.slicesChanged), health: m.Local.Health,
		services: map[plan.Key]readiness{},
	}
	s.reconciler = m.NewServiceReconciler(m.Local, controller.Source{
		Producer:       meta.Producer{Controller: name, Source: kube.LocalName},
		Health:         m.Local.Health,
		Keys:           s.keys,
		Plan:           s.plan,
		Confirm:        s.services.Confirm,
		ReadyEndpoints: func(svc *corev1.Service) int { return s.tracker.count(cache.MetaObjectToName(svc)) },
	})
	s.services.OnChange(s.serviceChanged)
	// The series are created at 0, because Prometheus shows no increase for one that starts
	// at 1.
	metrics.SurrogateSwitches.WithLabelValues(string(stateSubset))
	metrics.SurrogateSwitches.WithLabelValues(string(stateFallback))
}

func (s *surrogates) keys() []plan.Key {
	return slices.DeleteFunc(s.services.Names(), func(key plan.Key) bool {
		return !s.planner.chooses(s.services.Get(key))
	})
}

func (s *surrogates) plan(key plan.Key, _ *endpoints.Pipeline, now time.Time) plan.Plan {
	planned := s.planner.plan(input{
		origin: s.services.Get(key),
		owned:  s.manager.Writer.Services(s.reconciler.Origin(key)),
		service: func(name string) *corev1.Service {
			return s.services.Get(cache.NewObjectName(key.Namespace, name))
		},
		readiness: func(name string) readiness { return s.tracker.look(cache.NewObjectName(key.Namespace, name)) },
	}, now)
	planned.AfterWrite = func(_ context.Context, result writer.Result, _ error) error {
		for _, update := range result.Updates {
			s.announce(s.reconciler.Origin(key), update)
		}
		return nil
	}
	return planned
}

func (s *surrogates) serviceChanged(change informers.Change[*corev1.Service]) {
	s.tracker.follow(change.Name, s.manager.Writer.IsOutputOf(name, change.New))
	if s.planner.chooses(change.Old) || s.planner.chooses(change.New) {
		s.reconciler.Changed(change.Name, change.Listed)
	}
}

// slicesChanged queues the origin of a strict Service whose slices changed. It ignores the
// twins, which are followed only for the status.
func (s *surrogates) slicesChanged(service plan.Key) {
	svc := s.services.Get(service)
	if svc == nil || metav1.HasLabel(svc.ObjectMeta, labelFallbackFor) {
		return
	}
	s.tracker.look(service)
	if origin, ok := meta.OriginOf(svc); ok {
		s.reconciler.Add(origin.Key, queue.Live)
	}
}

// announce records an Event and counts the switch if an update has switched a twin.
func (s *surrogates) announce(origin meta.Origin, update informers.Change[*corev1.Service]) {
	twin := update.New
	strict, isTwin := twin.Labels[labelFallbackFor]
	next := s.planner.stateOf(twin)
	if !isTwin || next == s.planner.stateOf(update.Old) {
		return
	}
	metrics.SurrogateSwitches.WithLabelValues(string(next)).Inc()
	about := plan.Reference("v1", "Service", twin)
	if next == stateFallback {
		s.manager.Events.Record(origin, about, corev1.EventTypeWarning, "FellBack",
			fmt.Sprintf("%s has too few ready endpoints, so all Pods of %s are selected",
				strict, twin.Labels[labelOrigin]))
	} else {
		s.manager.Events.Record(origin, about, corev1.EventTypeNormal, "Returned",
			fmt.Sprintf("%s is ready, so only Pods with %s=%s are selected",
				strict, s.planner.label, twin.Labels[labelValue]))
	}
}
