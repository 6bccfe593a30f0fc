package guard

import (
	"context"
	"errors"
	"testing"
	"time"
)

// answers returns a Confirm with a fixed answer.
func answers(notFound bool, err error) func(context.Context) (bool, error) {
	return func(context.Context) (bool, error) { return notFound, err }
}

func TestAuthorize(t *testing.T) {
	behind := errors.New("the cache is behind")
	for name, test := range map[string]struct {
		had, lost             int
		bypass, notFound      bool
		err                   error
		wantHeld, wantConfirm bool
	}{
		"one of many":                  {had: 9, lost: 1, wantConfirm: true},
		"one of many, unconfirmed":     {had: 9, lost: 1, err: behind, wantConfirm: true},
		"most":                         {had: 9, lost: 6, notFound: true, wantHeld: true},
		"most, for a reason of theirs": {had: 9, lost: 6, bypass: true, wantConfirm: true},
		"all of few, deleted":          {had: 2, lost: 2, notFound: true, wantConfirm: true},
		"all of few, still there":      {had: 2, lost: 2, wantHeld: true, wantConfirm: true},
		"all of few, unconfirmed":      {had: 2, lost: 2, err: behind, wantConfirm: true},
	} {
		w, confirmed := newWorld(test.had), false
		w.listWithout(0, test.lost)
		hold, err := w.Authorize(t.Context(), Removal{
			Key: key(0), BypassHold: test.bypass,
			Confirm: func(context.Context) (bool, error) {
				confirmed = true
				return test.notFound, test.err
			},
		}, time.Now())
		if !errors.Is(err, test.err) || hold.Active(time.Now()) != test.wantHeld || confirmed != test.wantConfirm {
			t.Errorf("%s: got %+v and %v, confirmed: %t", name, hold, err, confirmed)
		}
	}
}

func TestAHoldOnFewEndsOnceTheSourceIsNotFound(t *testing.T) {
	w := newWorld(2)
	w.listWithout(0, 2)
	for _, notFound := range []bool{false, true} {
		hold, err := w.Authorize(t.Context(), Removal{Key: key(0), Confirm: answers(notFound, nil)}, time.Now())
		if err != nil || hold.Tentative || hold.Active(time.Now()) == notFound || w.held(0) == notFound {
			t.Errorf("with notFound=%t: got %+v and %v", notFound, hold, err)
		}
	}
}
