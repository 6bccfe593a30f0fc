package report

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// sendEvents records the messages at once on one subject, and returns the Events
// that the server has accepted when the time has passed.
func sendEvents(
	t *testing.T, messages []string, wait time.Duration, answer func(message string, elapsed time.Duration) error,
) (written []*corev1.Event) {
	synctest.Test(t, func(t *testing.T) {
		e, start := &Events{waiting: make(chan *corev1.Event, maxWaitingEvents)}, time.Now()
		for _, message := range messages {
			e.Record(meta.Origin{},
				corev1.ObjectReference{Kind: "Lease", Namespace: "svcbridge", Name: "svcbridge-default"},
				corev1.EventTypeWarning, "Invalid", message)
		}
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		defer cancel()
		e.send(ctx, func(event *corev1.Event, _ []byte) (*corev1.Event, error) {
			if answer != nil {
				if err := answer(event.Message, time.Since(start)); err != nil {
					return nil, err
				}
			}
			written = append(written, event)
			return event, nil
		})
	})
	return written
}

func TestEventsAreBoundedInRateAndNumber(t *testing.T) {
	var messages []string
	for i := range 6000 {
		messages = append(messages, fmt.Sprint(i))
	}
	if got := len(sendEvents(t, messages, 10*time.Second+time.Millisecond, nil)); got != 300 {
		t.Errorf("%d Events in 10 s, want 200 at once and 10 a second", got)
	}
	names := sets.New[string]()
	for _, event := range sendEvents(t, messages, time.Hour, nil) {
		names.Insert(event.Name)
	}
	if names.Len() != 5000 {
		t.Errorf("%d Events, want the 5,000 that may wait", names.Len())
	}
}

func TestARepeatedEventCrowdsOutNoOther(t *testing.T) {
	written := sendEvents(t, append(slices.Repeat([]string{"again"}, 1000), "new"), time.Second, nil)
	if len(written) != 26 || written[24].Count != 25 || written[24].Name != written[0].Name ||
		written[25].Message != "new" {
		t.Errorf("want one Event counted 25 times and then the new one, got %d writes", len(written))
	}
}

func TestEventsOutlastAnOutageAndARefusedEvent(t *testing.T) {
	var got []string
	for _, event := range sendEvents(t, []string{"first", "refused", "failing", "last"}, 2*time.Hour,
		func(message string, elapsed time.Duration) error {
			if elapsed < time.Hour {
				return errors.New("connection refused")
			}
			return map[string]error{
				"refused": apierrors.NewBadRequest("no"), "failing": apierrors.NewInternalError(errors.New("webhook")),
			}[message]
		}) {
		got = append(got, event.Message)
	}
	if !slices.Equal(got, []string{"first", "last"}) {
		t.Errorf("wrote %q", got)
	}
}
