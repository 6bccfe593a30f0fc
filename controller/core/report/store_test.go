package report

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fakecorev1 "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

var (
	webKey   = plan.Key{Namespace: "shop", Name: "web"}
	conflict = meta.Problem{Reason: "NameConflict", Cause: "it is taken"}
	invalid  = meta.Problem{Reason: "Invalid", Cause: "it is wrong"}
)

func newTestStore(services ...*corev1.Service) *Store {
	return NewStore(meta.Producer{Controller: "mirror", Source: "east"}, &Events{
		Services: func(meta.Origin) []*corev1.Service { return services },
		Lease:    plan.Key{Namespace: "svcbridge", Name: "svcbridge-default"},
		waiting:  make(chan *corev1.Event, maxWaitingEvents),
	})
}

func TestAProblemGivesOneEventEachTimeThatItAppears(t *testing.T) {
	svc := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-east"}}
	for want, c := range map[string]struct {
		store   *Store
		problem meta.Problem
	}{
		"web-east east/shop/web: it is taken":          {newTestStore(svc), conflict},
		"svcbridge-default east/shop/web: it is taken": {newTestStore(), conflict},
		"source it is taken": {
			newTestStore(svc), conflict.On(corev1.ObjectReference{Name: "source"}),
		},
	} {
		troubled := Report{Problems: []meta.Problem{c.problem}}
		for _, report := range []Report{troubled, troubled, {}, troubled, {}} {
			c.store.Post(webKey, report)
		}
		close(c.store.events.waiting)
		var got []string
		for event := range c.store.events.waiting {
			got = append(got, event.InvolvedObject.Name+" "+event.Message)
		}
		if !slices.Equal(got, []string{want, want}) || len(c.store.Snapshot()) > 0 {
			t.Errorf("got the Events %q and the reports %v, want %q twice and no report", got, c.store.Snapshot(), want)
		}
	}
}

func TestAFailureReplacesTheReportAndHidesCredentials(t *testing.T) {
	store := newTestStore()
	store.Post(webKey, Report{Problems: []meta.Problem{conflict}, Note: "east serves"})
	store.Fail(webKey, Report{Problems: []meta.Problem{invalid}, Note: "west serves"},
		errors.New("get https://user:secret@east/api"))
	const want = "Invalid: it is wrong. retrying: get https://east/api. west serves"
	if _, reason := store.Get(webKey).Describe(true); reason != want {
		t.Errorf("got %q, want %q", reason, want)
	}
	store.Fail(webKey, Report{Problems: []meta.Problem{invalid}}, errors.New(invalid.Cause))
	if _, reason := store.Get(webKey).Describe(true); reason != "Invalid: it is wrong" {
		t.Errorf("an error that is a problem's cause is repeated: %q", reason)
	}
}

func TestAKeyThatKeepsFailingAnnouncesEachReasonOnce(t *testing.T) {
	store, failure := newTestStore(), errors.New("it fails")
	store.Post(webKey, Report{Problems: []meta.Problem{conflict}})
	for _, problems := range [][]meta.Problem{{invalid}, nil, {conflict, invalid.Prefixf("again")}} {
		store.Fail(webKey, Report{Problems: problems}, failure)
	}
	store.Post(webKey, Report{Problems: []meta.Problem{conflict}})
	close(store.events.waiting)
	var reasons []string
	for event := range store.events.waiting {
		reasons = append(reasons, event.Reason)
	}
	if !slices.Equal(reasons, []string{conflict.Reason, invalid.Reason}) {
		t.Errorf("got the Events %v", reasons)
	}
}

func TestTheStateFollowsFromTheProblems(t *testing.T) {
	problems := []meta.Problem{conflict}
	for _, c := range []struct {
		report Report
		exists bool
		state  plan.State
		reason string
	}{
		{Report{Note: "east serves"}, true, plan.StateSynced, "east serves"},
		{Report{Problems: problems}, true, plan.StateDegraded, "NameConflict: it is taken"},
		{Report{Problems: problems}, false, plan.StateBlocked, "NameConflict: it is taken"},
		{Report{Problems: problems, State: plan.StateHeld}, true, plan.StateHeld, "NameConflict: it is taken"},
	} {
		if state, reason := c.report.Describe(c.exists); state != c.state || reason != c.reason {
			t.Errorf("%+v is %s with %q, want %s with %q", c.report, state, reason, c.state, c.reason)
		}
	}
}

func TestARepeatOfAnExpiredEventIsCreatedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var server k8stesting.Fake
		var verbs []string
		server.AddReactor("*", "events", func(action k8stesting.Action) (bool, runtime.Object, error) {
			verbs = append(verbs, action.GetVerb())
			if create, ok := action.(k8stesting.CreateActionImpl); ok {
				return true, create.Object, nil
			}
			return true, nil, apierrors.NewNotFound(corev1.Resource("events"), "")
		})
		var events Events
		record := func() {
			events.Record(meta.Origin{}, corev1.ObjectReference{Name: "web"}, corev1.EventTypeWarning,
				"Invalid", "again")
		}
		record() // A standby records nothing.
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		events.Start(ctx, &fakecorev1.FakeCoreV1{Fake: &server})
		record()
		record()
		synctest.Wait()
		if !slices.Equal(verbs, []string{"create", "patch", "create"}) {
			t.Errorf("the requests are %q", verbs)
		}
	})
}
