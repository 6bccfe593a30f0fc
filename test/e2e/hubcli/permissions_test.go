package hubcli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/test/lab"
)

// request is one call of the hub's API. Its path may have a query.
type request struct {
	method, path string
	body         any
}

func (r request) send(t *testing.T, login *rest.Config) error {
	path, query, _ := strings.Cut(r.path, "?")
	call := kubernetes.NewForConfigOrDie(login).CoreV1().RESTClient().Verb(r.method).AbsPath(path)
	if query != "" {
		call.Param(query, "true").Param("timeoutSeconds", "1")
	}
	if r.body != nil {
		call.Body(lab.Must(json.Marshal(r.body))(t)).SetHeader("Content-Type", "application/json")
	}
	if r.method == http.MethodPatch {
		call.SetHeader("Content-Type", string(types.MergePatchType))
	}
	_, err := call.DoRaw(t.Context())
	return err
}

func named(name string) any {
	return metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func core(namespace, resource string) string {
	return "/api/v1/namespaces/" + namespace + "/" + resource
}

func leases(namespace string) string {
	return "/apis/coordination.k8s.io/v1/namespaces/" + namespace + "/leases"
}

func markOf(member string) any {
	return hub.Encode(hub.NamespaceOf(member), hub.Record{Mark: &hub.Mark{}})
}

// writes returns every way to write an object of a collection.
func writes(collection, name string, body any) []request {
	return []request{
		{http.MethodPost, collection, body},
		{http.MethodPut, collection + "/" + name, body},
		{http.MethodPatch, collection + "/" + name, body},
		{http.MethodDelete, collection + "/" + name, nil},
		{http.MethodDelete, collection, nil},
	}
}

func readsAndWrites(collection, name string) []request {
	return append(writes(collection, name, named(name)), request{http.MethodGet, collection, nil},
		request{http.MethodGet, collection + "?watch", nil}, request{http.MethodGet, collection + "/" + name, nil})
}

// forbidden returns what the member self must not be able to do, on a hub that also has the member other.
func forbidden(self, other string) []request {
	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	own, others := hub.NamespaceOf(self), hub.NamespaceOf(other)
	drain := hub.Encode(hub.Namespace, hub.Record{Drain: &hub.Drain{Cluster: other}})
	accounts := core(hub.Namespace, "serviceaccounts")
	all := slices.Concat(
		writes(core(others, "podtemplates"), hub.MarkName, markOf(other)),
		writes(core(hub.Namespace, "podtemplates"), drain.Name, drain),
		writes(core("default", "podtemplates"), hub.MarkName, named(hub.MarkName)),
		writes(leases(hub.Namespace), other, named(other)),
		writes(leases(hub.Namespace), "newcomer", named("newcomer")),
		writes(accounts, hub.AccountOf(other), named(hub.AccountOf(other))),
		writes(accounts, hub.AccountOf(self), named(hub.AccountOf(self))),
		readsAndWrites("/api/v1/namespaces", own),
		readsAndWrites("/api/v1/namespaces", others),
		readsAndWrites("/api/v1/nodes", "node"),
		readsAndWrites(core(own, "resourcequotas"), "records"),
		readsAndWrites(core(own, "serviceaccounts"), "default"),
		readsAndWrites(rbac+"clusterroles", "svcbridge-hub-reader"),
		readsAndWrites(rbac+"clusterrolebindings", "svcbridge-hub-reader:"+self),
		[]request{
			{http.MethodPost, accounts + "/" + hub.AccountOf(other) + "/token", named("")},
			{http.MethodPost, accounts + "/" + hub.AccountOf(self) + "/token", named("")},
			{http.MethodPut, core(own, "resourcequotas/records/status"), named("records")},
			// Without its Lease, another cluster could take the member's name.
			{http.MethodDelete, leases(hub.Namespace) + "/" + self, nil},
			{http.MethodPost, leases(hub.Namespace), named(self)},
			{http.MethodGet, "/api/v1/secrets", nil},
			{http.MethodGet, "/api/v1/configmaps", nil},
			{http.MethodGet, "/api/v1/serviceaccounts", nil},
			{http.MethodGet, "/apis/coordination.k8s.io/v1/leases", nil},
		},
	)
	for _, namespace := range []string{own, others, hub.Namespace, "default", "kube-system"} {
		for _, resource := range []string{"secrets", "configmaps", "pods", "services"} {
			all = append(all, readsAndWrites(core(namespace, resource), "any")...)
		}
		for _, resource := range []string{"roles", "rolebindings"} {
			all = append(all, readsAndWrites(rbac+"namespaces/"+namespace+"/"+resource, "publisher")...)
		}
		if namespace != hub.Namespace {
			all = append(all, readsAndWrites(leases(namespace), self)...)
		}
	}
	return all
}

// expectConfined has a member do all that a daemon does, and try all else.
func (w *world) expectConfined(self, other string, login *rest.Config) {
	t := w.t
	// The other member's things exist, so that a write which got through would succeed.
	for _, r := range []request{
		{http.MethodPost, core(hub.NamespaceOf(other), "podtemplates"), markOf(other)},
		{http.MethodPost, leases(hub.Namespace), named(other)},
	} {
		lab.Eventually(t, func() error {
			if err := r.send(t, w.hub.Config); !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) {
				return err
			}
			return nil
		})
	}
	w.run(0, "drain --hub-context center --source "+other)
	w.hub.Kubectl("-n", hub.Namespace, "delete", "--ignore-not-found", "lease", self)

	records, lease := core(hub.NamespaceOf(self), "podtemplates"), leases(hub.Namespace)+"/"+self
	for _, r := range []request{
		{http.MethodPost, records, markOf(self)},
		{http.MethodPut, records + "/" + hub.MarkName, hub.EncodeRemoval(hub.NamespaceOf(self), hub.MarkName)},
		{http.MethodDelete, records + "/" + hub.MarkName, nil},
		{http.MethodGet, core(hub.NamespaceOf(other), "podtemplates/"+hub.MarkName), nil},
		{http.MethodGet, "/api/v1/podtemplates", nil},
		{http.MethodGet, "/api/v1/podtemplates?watch", nil},
		{http.MethodGet, core(hub.Namespace, "serviceaccounts"), nil},
		{http.MethodGet, core(hub.Namespace, "serviceaccounts?watch"), nil},
		{http.MethodGet, leases(hub.Namespace), nil},
		{http.MethodPut, lease, named(self)},
		{http.MethodGet, lease, nil},
	} {
		// The authorizer and the quota need a moment to see new objects.
		lab.Eventually(t, func() error {
			if err := r.send(t, login); err != nil {
				return fmt.Errorf("%s %s: %w", r.method, r.path, err)
			}
			return nil
		})
	}
	for _, r := range forbidden(self, other) {
		if err := r.send(t, login); !apierrors.IsForbidden(err) {
			t.Errorf("%s %s was not forbidden: %v", r.method, r.path, err)
		}
	}

	// RBAC checks the path, so the body must not be able to name another object.
	for _, r := range []request{{http.MethodPost, records, markOf(other)}, {http.MethodPut, lease, named(other)}} {
		if err := r.send(t, login); !apierrors.IsBadRequest(err) {
			t.Errorf("%s %s with another member's object gave %v", r.method, r.path, err)
		}
	}
	posing := rest.CopyConfig(login)
	posing.Impersonate.UserName = "system:serviceaccount:" + hub.Namespace + ":" + hub.AccountOf(other)
	lab.Check(t, w.cannotRead(posing, apierrors.IsForbidden)())

	lab.Eventually(t, func() error {
		limit := w.hub.Kubectl("-n", hub.NamespaceOf(self), "get", "resourcequota", "records",
			"-o=jsonpath={.status.hard.count/podtemplates}")
		if limit != "100k" {
			return fmt.Errorf("the quota in force is %q", limit)
		}
		return nil
	})
}

// rulesOf returns what the hub says that a member may do in each namespace, without the member's name.
func rulesOf(t *testing.T, self, other string, login *rest.Config) (rules []string) {
	reviews := kubernetes.NewForConfigOrDie(login).AuthorizationV1().SelfSubjectRulesReviews()
	for _, namespace := range []string{hub.NamespaceOf(self), hub.NamespaceOf(other), hub.Namespace, "default"} {
		review := lab.Must(reviews.Create(t.Context(), &authorizationv1.SelfSubjectRulesReview{
			Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace},
		}, metav1.CreateOptions{}))(t)
		for _, rule := range review.Status.ResourceRules {
			text := fmt.Sprint(namespace, rule.APIGroups, rule.Resources, rule.ResourceNames, rule.Verbs)
			rules = append(rules, strings.NewReplacer(self, "SELF", other, "OTHER").Replace(text))
		}
	}
	return slices.Sorted(slices.Values(rules))
}

func TestTheHubConfinesEachMember(t *testing.T) {
	w := newWorld(t)
	identity := w.hub.NewAccount(w.ns)
	w.join(0, w.west.item())
	w.installChart(entryOf(w.east, identity))
	west, east := w.west.member, w.east.member

	t.Log("a member that has joined")
	w.expectConfined(west, east, w.login(w.west))
	w.hub.Kubectl("-n", hub.NamespaceOf(east), "delete", "podtemplate", hub.MarkName)
	t.Log("a member from the chart")
	w.expectConfined(east, west, identity.Config)

	diff := cmp.Diff(rulesOf(t, west, east, w.login(w.west)), rulesOf(t, east, west, identity.Config))
	if diff != "" {
		t.Errorf("the permissions differ (-join +chart):\n%s", diff)
	}
}
