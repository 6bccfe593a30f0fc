package kube

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestEachPartOfAJoinedErrorCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conflict := apierrors.NewConflict(schema.GroupResource{}, "web", nil)
		busy := fmt.Errorf("update: %w", &busyError{seconds: 8, until: time.Now().Add(5 * time.Second)})
		for name, test := range map[string]struct {
			err  error
			race bool
			wait time.Duration
		}{
			"none":       {err: nil},
			"a conflict": {err: conflict, race: true},
			"two races":  {err: errors.Join(conflict, fmt.Errorf("confirm: %w", ErrCacheBehind)), race: true},
			"a refusal behind it": {
				err: errors.Join(conflict, apierrors.NewForbidden(schema.GroupResource{}, "web", nil)),
			},
			"a delay behind it": {
				err: errors.Join(conflict, errors.Join(apierrors.NewTooManyRequests("", 2))), wait: 2 * time.Second,
			},
			"what is left of one": {err: errors.Join(apierrors.NewTooManyRequests("", 1), busy), wait: 5 * time.Second},
		} {
			if race, wait := IsRace(test.err), RetryAfter(test.err); race != test.race || wait != test.wait {
				t.Errorf("%s: got race %v and a wait of %v", name, race, wait)
			}
		}
	})
}

func TestBothFormsOfRetryAfter(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 5e8, time.UTC)
	for _, test := range []struct {
		retryAfter, date string
		seconds          int
		given            bool
	}{
		{"", "", 0, false},
		{"soon", "", 0, false},
		{"7", "", 7, true},
		{"Thu, 01 Jan 2026 12:00:09 GMT", "", 9, true},
		{"Thursday, 01-Jan-26 12:00:09 GMT", "", 9, true},
		{"Thu, 01 Jan 2026 11:00:09 GMT", "", 0, true},
		{"Thu, 01 Jan 2026 11:00:09 GMT", "Thu, 01 Jan 2026 11:00:05 GMT", 4, true},
	} {
		seconds, given := retryAfterSeconds(http.Header{"Retry-After": {test.retryAfter}, "Date": {test.date}}, now)
		if seconds != test.seconds || given != test.given {
			t.Errorf("%+v: got %d, %v", test, seconds, given)
		}
	}
}

func TestRedact(t *testing.T) {
	got := Redact(errors.New(`Get "https://user:secret@host:6443/api?token=secret": refused; is it up?`))
	if want := `Get "https://host:6443/api": refused; is it up?`; got != want {
		t.Errorf("got %s", got)
	}
}
