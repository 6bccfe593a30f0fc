package lab

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/svcbridge/svcbridge/test/lab/programs"
)

// Program returns the path of a program that the lab runs, and installs it if
// need be: see [programs.Find].
func Program(ctx context.Context, name string) (string, error) { return programs.Find(ctx, name) }

// NeedProgram is [Program] for a test, which is skipped if the program can't be
// had. In CI it fails instead.
func NeedProgram(t TB, name string) string {
	t.Helper()
	SkipIfShort(t)
	path, err := Program(t.Context(), name)
	Need(t, err)
	return path
}

// SkipIfShort skips a test under go test -short, which starts no server and no
// program. The functions of this package that take a [TB] and start one call it.
func SkipIfShort(t TB) {
	t.Helper()
	if testing.Testing() && testing.Short() {
		t.Skipf("-short starts no server and no program")
	}
}

// Need skips the test if something is lacking. In CI it fails instead.
func Need(t TB, lack error) {
	t.Helper()
	if lack != nil && os.Getenv("CI") != "true" {
		t.Skipf("%v", lack)
	}
	Check(t, lack)
}

// RepoPath turns a path from the top of the checkout into an absolute one.
func RepoPath(t TB, path string) string {
	t.Helper()
	return filepath.Join(Must(programs.RepoRoot())(t), path)
}
