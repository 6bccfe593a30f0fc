package kube

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestCauseAndFix(t *testing.T) {
	fixable := Errorf("%q is wrong: %w", "a; b", io.EOF).WithFix("write %s; then wait", "c")
	for _, test := range []struct {
		err        error
		cause, fix string
	}{
		{fixable, `"a; b" is wrong: EOF`, "write c; then wait"},
		{fmt.Errorf("the flag: %w", fixable), `the flag: "a; b" is wrong: EOF`, "write c; then wait"},
		{fmt.Errorf("%w, it seems", fixable), `"a; b" is wrong: EOF; write c; then wait, it seems`, ""},
		{errors.New("get https://user:secret@east/; no fix"), "get https://east/; no fix", ""},
	} {
		if cause, fix := CauseAndFix(test.err); cause != test.cause || fix != test.fix {
			t.Errorf("%v: got %q and %q", test.err, cause, fix)
		}
	}
	if !errors.Is(fixable, io.EOF) {
		t.Error("the cause is lost")
	}
}
