package writer

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// NamespaceRetry is how often a confined daemon asks about a missing namespace.
// It may not watch Namespaces, so no event tells it when one is created.
const NamespaceRetry = 5 * time.Second

// ensureNamespace reports whether a Service's namespace may take writes. A
// confined daemon learns only from the write that its namespace is missing.
func (p *reconciliation) ensureNamespace(ctx context.Context, service cache.ObjectName) (bool, error) {
	if p.namespaces == nil {
		if service.Namespace != p.namespace {
			p.report(meta.ReasonNamespaceMissing, "Service %s would be outside --watch-namespace=%s; write to that namespace instead", service, p.namespace)
		}
		return service.Namespace == p.namespace, nil
	}
	name := cache.ObjectName{Name: service.Namespace}
	if ns := p.namespaces.Get(name); ns != nil && ns.DeletionTimestamp == nil {
		return true, nil
	}
	// Wait first and look again, or the awaited event could fall in between.
	p.waiting.Add(p.origin, name)
	ns := p.namespaces.Get(name)
	switch {
	case ns != nil && ns.DeletionTimestamp == nil:
		return true, nil
	case ns == nil && p.CreateNamespaces:
		err := p.createNamespace(ctx, name.Name)
		return err == nil, err
	}
	p.reportNamespace(service)
	return false, nil
}

func (p *reconciliation) createNamespace(ctx context.Context, name string) error {
	err := p.Do(ctx, Write{Controller: p.origin.Controller, Verb: "create", Resource: "namespaces", Name: cache.ObjectName{Name: name}}, func(ctx context.Context) error {
		marks := map[string]string{meta.LabelManagedBy: meta.ManagedBy, meta.LabelInstance: p.Instance}
		ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: marks}}
		_, err := p.client.CoreV1().Namespaces().Create(ctx, ns, metav1.CreateOptions{})
		return err
	})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (p *reconciliation) reportNamespace(service cache.ObjectName) {
	p.report(meta.ReasonNamespaceMissing, "Service %s waits for the namespace %q, which is missing or being deleted; create it, or run with --create-namespaces", service, service.Namespace)
}

// awaitNamespace handles the server's answer that a Service has no namespace to go in.
func (p *reconciliation) awaitNamespace(ctx context.Context, service cache.ObjectName, answer error) error {
	if p.CreateNamespaces && apierrors.IsNotFound(answer) {
		if err := p.createNamespace(ctx, service.Namespace); err != nil {
			return err
		}
		return answer // the key is tried again
	}
	p.reportNamespace(service)
	p.retryAt(time.Now().Add(NamespaceRetry))
	return nil
}

// lacksNamespace reports whether a create failed because its namespace is
// missing or being deleted.
func lacksNamespace(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(status) {
		return status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces"
	}
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// NamespaceMissing reports whether a namespace is missing or being deleted. It
// asks with the dry run of a create, which needs no right to read Namespaces.
// With an error, the server has said neither.
func NamespaceMissing(ctx context.Context, client *kube.Client, namespace string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	// Without ports the Service is invalid, so it reaches no quota or validating policy.
	svc := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: meta.ManagedBy}}
	_, err := client.CoreV1().Services(namespace).Create(ctx, svc, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case lacksNamespace(err):
		return true, nil
	case apierrors.IsInvalid(err): // validation comes after the look at the namespace
		return false, nil
	}
	return false, err
}
