package link

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// This file finds the bindings of projected links. Each link has its own.

// projectedBinding binds the user of a projected link to the reader's role.
type projectedBinding struct {
	metav1.ObjectMeta
	account account
	// subject is the daemon's user in its own cluster.
	subject string
}

func (c *Cluster) listProjectedBindings(ctx context.Context, reader string) (found []*projectedBinding, _ error) {
	list, err := c.bindings().List(ctx, metav1.ListOptions{LabelSelector: labelReader + "=" + reader})
	if err != nil {
		return nil, c.failure(err)
	}
	for _, item := range list.Items {
		var binding rbacv1.ClusterRoleBinding
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &binding); err != nil {
			return nil, err
		}
		_, suffix, _ := strings.Cut(binding.Name, ".")
		a := account{reader: reader, suffix: suffix, projected: true}
		if binding.Name == a.bindingName(readerRole) && len(binding.Subjects) > 0 {
			found = append(found,
				&projectedBinding{binding.ObjectMeta, a, strings.TrimPrefix(binding.Subjects[0].Name, a.userPrefix())})
		}
	}
	return found, nil
}

// splitBindings returns the link's own bindings and the others. isClaimed knows those that name their owner.
// One of format 2 doesn't, so it is the link's only if that is projected and has no other.
func (l link) splitBindings(
	bindings []*projectedBinding, isClaimed func(metav1.Object) bool, previous stored,
) (own, others []*projectedBinding) {
	needsOne := previous.account.projected &&
		!slices.ContainsFunc(bindings, func(binding *projectedBinding) bool { return isClaimed(binding) })
	for _, binding := range bindings {
		if isClaimed(binding) || needsOne && l.mayOwnUnlabelled(binding) {
			own = append(own, binding)
		} else {
			others = append(others, binding)
		}
	}
	return own, others
}

func (l link) mayOwnUnlabelled(binding *projectedBinding) bool {
	return binding.Labels[labelRemote] == "" && strings.HasPrefix(binding.subject, l.subjectOf(""))
}

// projectedAccount returns the account of the link's binding, or one whose name is free, and the subject
// to bind. That stays as it is unless a flag names another.
func (l link) projectedAccount(
	ctx context.Context, reader string, previous stored,
) (_ account, subject string, _ error) {
	bindings, err := l.from.listProjectedBindings(ctx, reader)
	if err != nil {
		return account{}, "", err
	}
	own, others := l.splitBindings(bindings, l.claim(asObjects(bindings)).Has, previous)
	if len(own) > 0 && l.links.ServiceAccount == "" {
		return own[0].account, own[0].subject, nil
	}
	if len(own) > 0 {
		return own[0].account, l.subject, nil
	}
	a := account{reader: reader, suffix: l.installationSuffix(), projected: true}
	if slices.ContainsFunc(others, func(other *projectedBinding) bool { return other.account == a }) {
		a.suffix = l.ownSuffix()
	}
	return a, l.subject, nil
}

func (l link) otherBindingWarning(binding *projectedBinding) string {
	both := binding.Name + " " + binding.account.bindingName(nodeRole)
	return fmt.Sprintf("%s has a binding for %s of a cluster called %s that is not known to be this link's; "+
		"if no other link needs it, remove it with `%s`", l.from.Name, binding.subject, binding.account.reader,
		l.deleteCommand("--ignore-not-found clusterrolebinding "+both))
}

func asObjects[T metav1.Object](typed []T) (objects []metav1.Object) {
	for _, obj := range typed {
		objects = append(objects, obj)
	}
	return objects
}
