package expose

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/test/lab"
)

// All of these problems have the same subject, and there are more of them than
// may be sent at once.
func TestEachOfManyProblemsGetsItsEvent(t *testing.T) {
	const problems = 240
	s := newSite(t)
	entries := map[string]string{}
	for i := range problems {
		entries[fmt.Sprint("broken-", i)] = "{"
	}
	core := s.east.Client.CoreV1()
	lab.Must(core.ConfigMaps(s.ns).Create(t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: s.configMap}, Data: entries}, metav1.CreateOptions{}))(t)
	s.start()
	s.await(func() error {
		events, err := core.Events(s.ns).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=Invalid"})
		if err == nil && len(events.Items) != problems {
			return fmt.Errorf("%d Events for %d problems", len(events.Items), problems)
		}
		return err
	})
}
