package controller

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
)

// namespaceCheck gives the status a row while --watch-namespace names a namespace that doesn't
// exist. Listing such a namespace succeeds and shows nothing, so a controller that has nothing to
// write there would never notice.
type namespaceCheck struct {
	AuxiliaryReconciler
	manager  *Manager
	services *informers.Informer[*corev1.Service]
}

func (m *Manager) checkNamespace(controllers []Definition) {
	// A dry run sends no write of any kind, and --create-namespaces makes the
	// namespace when it is needed.
	if m.Local.Namespace == "" || m.Writer.DryRun || m.Writer.CreateNamespaces || len(controllers) == 0 {
		return
	}
	producer := meta.Producer{Controller: controllers[0].Name, Source: kube.LocalName}
	check := namespaceCheck{AuxiliaryReconciler{m.Local}, m, m.Local.Services(labels.Everything())}
	m.Register(m.Local, Registration{producer, Auxiliary, "namespace"}, check)
}

func (c namespaceCheck) Keys() []plan.Key { return []plan.Key{{Name: c.Local.Namespace}} }

func (c namespaceCheck) Sync(ctx context.Context, key plan.Key) (Result, error) {
	// After the first wait, most namespaces have a Service and need no request.
	if due := c.manager.electedAt.Add(writer.NamespaceRetry); time.Now().Before(due) {
		return Result{WakeAt: due}, nil
	}
	result := Result{WakeAt: time.Now().Add(3 * writer.NamespaceRetry)}
	if slices.ContainsFunc(c.services.List(), func(svc *corev1.Service) bool { return svc.DeletionTimestamp == nil }) {
		return result, nil
	}
	missing, err := writer.NamespaceMissing(ctx, c.Local.Client, key.Name)
	if missing {
		result.Problems = []meta.Problem{
			meta.Problemf(meta.ReasonNamespaceMissing,
				"the namespace %q of --watch-namespace is missing or being deleted", key.Name).
				WithFix("create it, or correct the flag"),
		}
	}
	// A server that can't be asked shows in the cluster's health.
	result.Unknown = !missing && err != nil
	return result, nil
}
