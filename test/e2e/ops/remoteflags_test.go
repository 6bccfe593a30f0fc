package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// hasUnknownRemotes is the condition that the sources have one problem UnknownRemote for each name, and no other.
func hasUnknownRemotes(d *lab.TestDaemon, names ...string) func() error {
	return func() error {
		status, err := rig.Status(context.Background(), d.Daemon)
		var problems []meta.Problem
		for _, source := range status.Sources {
			problems = append(problems, source.Problems...)
		}
		if err == nil && !slices.EqualFunc(problems, names, func(problem meta.Problem, name string) bool {
			return problem.Reason == "UnknownRemote" && strings.Contains(problem.Cause, name)
		}) {
			return fmt.Errorf("the sources have the problems %+v, want those of %q", problems, names)
		}
		return err
	}
}

func TestASettingForARemoteThatIsNotLinkedIsAProblem(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	kubeconfig := read(t, rig.Reader(s.east).Kubeconfig)
	s.mount(files{"east": kubeconfig})
	s.export("web", "10.1.0.1", "10.9.0.1")
	const mistyped = "--allowed-cidrs=eats=10.1.0.0/16"
	expect(t, s.check(mistyped), 1, "--allowed-cidrs", `"eats"`)
	expect(t, s.check(mistyped, "--remotes-secret=absent", "--kubeconfig", s.west.Kubeconfig), 1, `"eats"`)

	d := s.start(mistyped, "--allowed-cidrs=*=10.1.0.0/24")
	s.mirrors("web", "10.1.0.1")
	lab.Eventually(t, hasUnknownRemotes(d, "eats"))
	expect(t, lab.Svcbridge(t, "status", "--url", d.URL, "--exit-code", "--source=local"), 3, `"eats"`)

	t.Log("the problem ends when that remote comes")
	s.mount(files{"east": kubeconfig, "eats": kubeconfig})
	lab.Eventually(t, hasUnknownRemotes(d))
	expect(t, s.check(mistyped), 0)
}

func TestACertificateAuthorityIsNotFetchedOverPlainHTTP(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// The server's port is closed, so no binary ever gets as far as fetching the authority.
	expect(t, s.check("--remote-server=east=https://127.0.0.1:1", "--remote-token-file=east="+write(t, "word"),
		"--remote-ca-url=east=http://ca.example/ca.pem"), 2, "--remote-ca-url", "https")
}
