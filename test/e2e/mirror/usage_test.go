package mirror_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/svcbridge/svcbridge/test/lab"
)

func TestHelpGroupsFlagsByController(t *testing.T) {
	for _, command := range []string{"run", "check", "verify"} {
		groups := strings.Split(lab.Svcbridge(t, command, "--help").Stdout, "\n\n")
		for flag, title := range map[string]string{
			"--dry-run": "Flags:", "--mirror-prefix": "Flags for mirror:",
			"--pod-names": "Flags for mirror and clusterset:",
		} {
			if !slices.ContainsFunc(groups, func(group string) bool {
				return strings.HasPrefix(group, title) && strings.Contains(group, "  "+flag+" ")
			}) {
				t.Errorf("%s --help lacks %s under %q", command, flag, title)
			}
		}
	}
}

func TestBadFlagsExitBeforeAnyRequest(t *testing.T) {
	s := newScene(t)
	link := s.west.NewLink(s.Account)
	link.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		t.Errorf("a request was made: %s", r.URL)
		return true
	})
	east := "--remote-kubeconfig=east=" + link.Kubeconfig
	for _, test := range []struct{ args, env, flag, fix string }{
		{args: "--mirror-selector=a=(", flag: "--mirror-selector", fix: "write a label selector"},
		{args: "--mirror-selector=", flag: "--mirror-selector", fix: "name a label"},
		{env: "SVCBRIDGE_MIRROR_SELECTOR=", flag: "SVCBRIDGE_MIRROR_SELECTOR", fix: "name a label"},
		{args: east + " " + east, flag: "--remote-kubeconfig", fix: "each name once"},
		{args: "--remote-kubeconfig=East_1=" + link.Kubeconfig, flag: "--remote-kubeconfig", fix: "a-z, 0-9"},
		{args: "--remote-kubeconfig=east=/no/such/file", flag: "--remote-kubeconfig", fix: "check the path"},
		{args: east + " --cluster-name=east", flag: "--remote-kubeconfig", fix: "something else"},
		{args: east + " --remote-context=east=nowhere", flag: "nowhere", fix: "pick one of west"},
		{args: east + " --allowed-cidrs=eats=10.0.0.0/8", flag: "--allowed-cidrs", fix: "correct the name"},
		{args: "--controllers=mirorr", flag: "--controllers", fix: "pick from mirror"},
		{
			args: "--controllers=lease --mirror-selector=a=b", flag: "--mirror-selector",
			fix: "add mirror to --controllers",
		},
		{
			args: "--controllers=lease " + east, flag: "--remote-kubeconfig",
			fix: "add mirror or clusterset to --controllers",
		},
		{
			args: "--controllers=lease", env: "SVCBRIDGE_MIRROR_COPY_LABELS=team", flag: "--mirror-copy-labels",
			fix: "remove it",
		},
		{
			args: east + " --dns-period=1s --remote-addresses=east=nodeport", flag: "--dns-period",
			fix: "without --remote-addresses NAME=external; add",
		},
		{
			args: "--controllers=mirror,consul,expose --dns-server=127.0.0.1", flag: "--dns-server",
			fix: "NAME=external or --consul-mode=endpoints; add",
		},
		{
			args: "--controllers=external --external-allowed-cidrs=10.0.0.1", flag: "--external-allowed-cidrs",
			fix: "write it like",
		},
		{args: "--watch-namespace=a --mirror-namespace=b", flag: "--mirror-namespace", fix: `set both to "a"`},
		{args: "--removal-hold=soon", flag: "--removal-hold", fix: "never"},
		{args: "--log-format=xml", flag: "--log-format", fix: "text or json"},
		{env: "SVCBRIDGE_WORKERS=0", flag: "--workers", fix: "1 or more"},
	} {
		args := append([]string{"run", "--kubeconfig", link.Kubeconfig}, strings.Fields(test.args)...)
		result := lab.RunSvcbridge(t, lab.Command{Args: args, Env: strings.Fields(test.env)})
		if result.Code != 2 || !strings.Contains(result.Stderr, test.flag) ||
			!strings.Contains(result.Stderr, test.fix) {
			t.Errorf("%+v: exit code %d, with %s", test, result.Code, result.Stderr)
		}
	}
}
