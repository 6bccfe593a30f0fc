package main

import (
	"flag"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/svcbridge/svcbridge/cli"
)

var update = flag.Bool("update", false, "rewrite docs/flags.md")

func TestFlagReferenceIsCurrent(t *testing.T) {
	const path = "docs/flags.md"
	want := cli.Reference(controllers)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(got), want); diff != "" {
		t.Errorf("%s is out of date; run `make docs`:\n%s", path, diff)
	}
}
