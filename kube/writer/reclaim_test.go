package writer

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestNewServiceLooksSoonForItsSlicesName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for age, want := range map[time.Duration]time.Duration{
			-time.Minute:    time.Second, // the server's clock is ahead
			0:               time.Second,
			4 * time.Second: 4 * time.Second,
			time.Hour:       30 * time.Second,
		} {
			var p reconciliation
			p.retrySoon(&corev1.Service{
				ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(time.Now().Add(-age))},
			})
			if got := time.Until(p.result.RetryAt); got != want {
				t.Errorf("at an age of %v: got a wait of %v, want %v", age, got, want)
			}
		}
	})
}
