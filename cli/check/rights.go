package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/kube"
)

// rights asks one cluster's authorizer what somebody may do.
type rights struct {
	client *kube.Client
	// account is a ServiceAccount, or nil for the client's own user.
	account *metav1.ObjectMeta
	// namespace is the one that the daemon watches, or "" for all.
	namespace string
	readOnly  bool
	cure      string
}

type right struct{ verb, group, resource, namespace, name string }

func (r right) object() string {
	text := schema.GroupResource{Group: r.group, Resource: r.resource}.String()
	if r.name != "" {
		text += " named " + r.name
	}
	if r.namespace == "" {
		return text + " cluster-wide"
	}
	return text + " in the namespace " + r.namespace
}

func (r rights) test(ctx context.Context, f *findings, needs []controller.Permission) {
	who := "the kubeconfig's user"
	if r.account != nil {
		who = "the ServiceAccount " + r.account.Namespace + "/" + r.account.Name
	}
	wanted := r.expand(needs)
	denied := map[string][]string{}
	for _, right := range wanted {
		allowed, err := r.allows(ctx, right)
		if err != nil {
			f.add(Failed, "can't ask what "+who+" may do: "+kube.Redact(err), kube.Cure(err, "run the check as an administrator, or in the daemon's pod"))
			return
		}
		if !allowed {
			denied[right.object()] = append(denied[right.object()], right.verb)
		}
	}
	for _, object := range sets.List(sets.KeySet(denied)) {
		f.add(Failed, fmt.Sprintf("%s may not %s %s", who, strings.Join(denied[object], ", "), object), r.cure)
	}
	if len(denied) == 0 {
		f.add(OK, fmt.Sprintf("%s has all %d permissions", who, len(wanted)), "")
	}
}

// expand returns each needed right once.
func (r rights) expand(needs []controller.Permission) []right {
	var all []right
	for _, need := range needs {
		for _, verb := range need.Verbs {
			right := right{verb, need.Group, need.Resource, cmp.Or(need.Namespace, r.namespace), need.Name}
			if reads := verb == "get" || verb == "list" || verb == "watch"; (reads || !r.readOnly) && !slices.Contains(all, right) {
				all = append(all, right)
			}
		}
	}
	return all
}

func (r rights) allows(ctx context.Context, right right) (bool, error) {
	attributes := &authorizationv1.ResourceAttributes{Verb: right.verb, Group: right.group, Namespace: right.namespace, Name: right.name}
	attributes.Resource, attributes.Subresource, _ = strings.Cut(right.resource, "/")
	if r.account == nil {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes}}
		review, err := r.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: attributes,
		User:               "system:serviceaccount:" + r.account.Namespace + ":" + r.account.Name,
		Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + r.account.Namespace},
	}}
	review, err := r.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
