package informers

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
)

func TestRecentForgetsWhatWasDeleted(t *testing.T) {
	client, err := kube.NewClient("never-started", &rest.Config{Host: "127.0.0.1:1"}, kube.DefaultLimits)
	if err != nil {
		t.Fatal(err)
	}
	recent := NewRecent(NewCluster("never-started", client, ClusterOptions{}).Services(labels.Everything()))
	name := cache.NewObjectName("shop", "web")
	at := func(version string) *corev1.Service {
		return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, ResourceVersion: version}}
	}

	if recent.Wrote(at("5")); recent.Get(name) == nil {
		t.Error("a write is unknown before its echo")
	}
	if recent.observe(Change[*corev1.Service]{Name: name, Old: at("7")}); recent.Get(name) != nil {
		t.Error("a write has outlived the deletion")
	}
	if recent.Wrote(at("6")); recent.Get(name) != nil {
		t.Error("a late answer has brought a deleted object back")
	}

	var woken []cache.ObjectName
	recent.OnChange(func(change Change[*corev1.Service]) { woken = append(woken, change.Name) })
	recent.Wrote(at("8"))
	if recent.lw.interrupted(); recent.Get(name) != nil || len(woken) != 1 || woken[0] != name {
		t.Errorf("after a relist that may have swallowed its echo, a write is %v, and %v were woken", recent.Get(name), woken)
	}
}
