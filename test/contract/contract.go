// Package contract compares what svcbridge offers with records of what has been
// released. A record is a text file with one fact on each line. A test fails
// when a recorded fact no longer holds, and passes when there are new facts.
//
// The tests of this package need no server. Those that need one are in
// test/e2e/upgrade.
package contract

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

var extend = flag.Bool("contract.extend", false,
	"add what is observed to the records, for a release; nothing is removed")

// Read returns the facts of a record, without comments and empty lines.
func Read(t *testing.T, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	facts := slices.DeleteFunc(strings.Split(strings.ReplaceAll(string(text), "\r", ""), "\n"), func(line string) bool {
		return line == "" || strings.HasPrefix(line, "#")
	})
	if len(facts) == 0 && !*extend {
		t.Fatalf("%s is empty, so it would allow anything", path)
	}
	return facts
}

// Check fails the test for each fact of the record that was not observed.
func Check(t *testing.T, path string, observed []string) {
	t.Helper()
	recorded, now := sets.New(Read(t, path)...), sets.New(observed...)
	for _, fact := range sets.List(recorded.Difference(now)) {
		t.Errorf("released, and now gone or changed: %s (%s)", fact, path)
	}
	if *extend {
		if err := os.WriteFile(path, []byte(strings.Join(sets.List(recorded.Union(now)), "\n")+"\n"),
			0o644); err != nil {
			t.Fatal(err)
		}
	}
}
