package lab

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPIServerRestartKeepsData(t *testing.T) {
	c := NewCluster(t, ClusterOptions{Controllers: ServiceControllers})
	before := Must(c.Client.CoreV1().Namespaces().Get(t.Context(), "default", metav1.GetOptions{}))(t)
	c.StartAPIServer()
	after := Must(c.Client.CoreV1().Namespaces().Get(t.Context(), "default", metav1.GetOptions{}))(t)
	if before.UID != after.UID {
		t.Errorf("UID changed from %s to %s", before.UID, after.UID)
	}
}
