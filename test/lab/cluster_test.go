package lab

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

var shared *Cluster

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		m.Run()
		return
	}
	var err error
	if shared, err = StartCluster(context.Background(), ClusterOptions{
		Controllers: []string{"endpointslice"},
	}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer shared.Stop()
	m.Run()
}

func TestPodsBecomeEndpoints(t *testing.T) {
	SkipIfShort(t)
	t.Parallel()
	c := shared.For(t)
	ns := NewNamespace(c)
	web := map[string]string{"app": "web"}
	c.CreateService(ns, "web", WithSelector("app", "web"), DualStack)
	c.CreatePod(Pod{Namespace: ns, Name: "a", Labels: web, IP: "10.1.0.1", SecondIP: "fd00:1::1"})
	c.CreatePod(Pod{Namespace: ns, Name: "b", Labels: web, IP: "10.1.0.2", NotReady: true})
	Eventually(t, c.HasAddresses(ns, "web", "10.1.0.1", "fd00:1::1"))

	c.SetPodReady(ns, "b", true)
	c.DeletePod(ns, "a")
	Eventually(t, c.HasAddresses(ns, "web", "10.1.0.2"))

	c.DeleteNamespace(ns)
	c.CreateNamespace(ns)
	Eventually(t, c.HasNoService(ns, "web"))
}

func TestAuditCountsOneAccountSinceTheMark(t *testing.T) {
	SkipIfShort(t)
	t.Parallel()
	c := shared.For(t)
	ns := NewNamespace(c)
	c.ApplyYAML(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: maker},
  rules: [{apiGroups: [""], resources: [services], verbs: [create, watch]}]}`)
	account, other := c.NewAccount(ns, "maker"), c.NewAccount(ns, "maker")
	create := func(as *Account, name string) {
		services := kubernetes.NewForConfigOrDie(as.Config).CoreV1().Services(ns)
		Must(services.Create(t.Context(), Service(ns, name), metav1.CreateOptions{}))(t)
	}

	create(account, "before")
	requests := c.Audit(account)
	create(other, "other")
	create(account, "after")
	services := kubernetes.NewForConfigOrDie(account.Config).CoreV1().Services(ns)
	defer Must(services.Watch(t.Context(), metav1.ListOptions{}))(t).Stop()
	_ = services.Delete(t.Context(), "after", metav1.DeleteOptions{})

	want := Requests{
		{"create", "services", ns, "after", 201}, {"watch", "services", ns, "", 200},
		{"delete", "services", ns, "after", 403},
	}
	if got := requests(); !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestPollReportsTheLastComplaint(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	complaints := []error{errors.New("first"), errors.New("last"), context.Canceled}
	calls := 0
	err := Poll(ctx, func() error {
		calls++
		if calls == len(complaints) {
			cancel()
		}
		return complaints[calls-1]
	})
	if !errors.Is(err, complaints[1]) {
		t.Errorf("got %v", err)
	}
}
