package controller

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
)

// reportMissingNamespace gives the status a row while --watch-namespace names a
// namespace that doesn't exist. Listing such a namespace succeeds and shows
// nothing, so a controller that has nothing to write there would never notice.
func (m *Manager) reportMissingNamespace(controllers []Definition) {
	// A dry run sends no write of any kind, and --create-namespaces makes the
	// namespace when it is needed.
	if m.config.WatchNamespace == "" || m.config.DryRun || m.config.CreateNamespaces || len(controllers) == 0 {
		return
	}
	services := m.Local.Services(labels.Everything())
	store, key := m.NewStore(meta.Producer{Controller: controllers[0].Name, Source: kube.LocalName}), plan.Key{Name: m.config.WatchNamespace}
	problem := meta.Problemf(meta.ReasonNamespaceMissing,
		"the namespace %q of --watch-namespace is missing or being deleted; create it, or correct the flag", m.config.WatchNamespace)

	look := func(ctx context.Context) {
		// A cached Service shows without a request that its namespace exists.
		if slices.ContainsFunc(services.List(), func(svc *corev1.Service) bool { return svc.DeletionTimestamp == nil }) {
			store.Post(key, report.Report{})
			return
		}
		switch missing, err := writer.NamespaceMissing(ctx, m.Local.Client, m.config.WatchNamespace); {
		case missing:
			store.Post(key, report.Report{Problems: []meta.Problem{problem}})
		case err == nil:
			store.Post(key, report.Report{})
		}
	}
	m.Local.Go(func(ctx context.Context) {
		m.whileLeading(ctx, func(ctx context.Context) {
			// After the first wait, most namespaces have a Service and need no request.
			if kube.Pause(ctx, writer.NamespaceRetry) == nil {
				wait.UntilWithContext(ctx, look, 3*writer.NamespaceRetry)
			}
		})
	})
}
