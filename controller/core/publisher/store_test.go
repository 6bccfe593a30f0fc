package publisher

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/hub"
)

func TestStoreTellsOurChangesFromOthers(t *testing.T) {
	// A step is write, fail or event with a content, of which "-" is none.
	for steps, want := range map[string]struct {
		holds   string
		foreign int
	}{
		"write:a": {"a", 0},
		"write:a event:a write:b write:a event:b": {"a", 0},
		"write:a event:a write:- event:-":         {"-", 0},
		"write:a event:a event:a":                 {"a", 0},
		"write:a event:a event:-":                 {"-", 1},
		"write:a event:a event:b":                 {"b", 1},
		"write:a event:a write:b fail":            {"", 0},
		"write:a event:a write:b fail event:b":    {"", 0},

		// The delete that failed must not explain someone else's.
		"write:a event:a write:- fail write:a event:-": {"-", 1},
		// Our own write is then compared again, which costs only a round.
		"write:a event:a write:b event:c event:b": {"b", 2},
	} {
		foreign := 0
		s := newStore("ns")
		s.onForeign = func(plan.Key) { foreign++ }
		record := func(content string) *corev1.PodTemplate {
			return hub.Encode("ns", hub.Record{Mark: &hub.Mark{Token: content}})
		}
		digest := func(content string) hub.Digest {
			if content == "-" {
				return absent
			}
			return hub.DigestOf(record(content))
		}
		for step := range strings.FieldsSeq(steps) {
			switch verb, content, _ := strings.Cut(step, ":"); verb {
			case "write":
				s.expect(hub.MarkName, digest(content))
			case "fail":
				s.failed(hub.MarkName)
			default:
				if err := s.Observe(record(content), content == "-"); err != nil {
					t.Fatal(err)
				}
			}
		}
		for _, content := range []string{"a", "b", "c", "-"} {
			if got := s.get(hub.MarkName).holds(digest(content)); got != (content == want.holds) {
				t.Errorf("%s: whether the hub holds %s is %v", steps, content, got)
			}
		}
		if foreign != want.foreign {
			t.Errorf("%s: %d changes pass for someone else's, want %d", steps, foreign, want.foreign)
		}
	}
}

func TestStoreCountsWhatMustExistWhileItsWatchIsLate(t *testing.T) {
	s := newStore("ns")
	expect := func(when string, want int) {
		t.Helper()
		if got := s.count(); got != want {
			t.Errorf("%s: the count is %d, want %d", when, got, want)
		}
	}
	s.expect(hub.MarkName, 1)
	expect("while a create is under way", 0)
	s.succeeded(hub.MarkName)
	expect("once it is answered", 1)
	s.expect(hub.MarkName, absent)
	expect("while a delete is under way", 0)
	s.succeeded(hub.MarkName)
	s.expect(hub.MarkName, 1)
	s.succeeded(hub.MarkName)
	expect("after it was made again", 1)
}
