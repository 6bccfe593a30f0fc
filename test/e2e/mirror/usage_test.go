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
		for flag, title := range map[string]string{"--dry-run": "Flags:", "--mirror-prefix": "Flags for mirror:", "--pod-names": "Flags for mirror and clusterset:"} {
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
	for _, test := range []struct{ args, env, flag, cure string }{
		{args: "--mirror-selector=a=(", flag: "--mirror-selector", cure: "write a label selector"},
		{args: "--mirror-selector=", flag: "--mirror-selector", cure: "name a label"},
		{env: "SVCBRIDGE_MIRROR_SELECTOR=", flag: "SVCBRIDGE_MIRROR_SELECTOR", cure: "name a label"},
		{args: east + " " + east, flag: "--remote-kubeconfig", cure: "each name once"},
		{args: "--remote-kubeconfig=East_1=" + link.Kubeconfig, flag: "--remote-kubeconfig", cure: "a-z, 0-9"},
		{args: "--remote-kubeconfig=east=/no/such/file", flag: "--remote-kubeconfig", cure: "check the path"},
		{args: east + " --cluster-name=east", flag: "--remote-kubeconfig", cure: "something else"},
		{args: east + " --remote-context=east=nowhere", flag: "nowhere", cure: "pick one of west"},
		{args: east + " --allowed-cidrs=eats=10.0.0.0/8", flag: "--allowed-cidrs", cure: "correct the name"},
		{args: "--controllers=mirorr", flag: "--controllers", cure: "pick from mirror"},
		{args: "--controllers=lease --mirror-selector=a=b", flag: "--mirror-selector", cure: "add mirror to --controllers"},
		{args: "--controllers=lease " + east, flag: "--remote-kubeconfig", cure: "add mirror or clusterset to --controllers"},
		{args: "--controllers=lease", env: "SVCBRIDGE_MIRROR_COPY_LABELS=team", flag: "--mirror-copy-labels", cure: "remove it"},
		{args: east + " --dns-period=1s --remote-addresses=east=nodeport", flag: "--dns-period", cure: "without --remote-addresses NAME=external; add"},
		{args: "--controllers=mirror,consul,expose --dns-server=127.0.0.1", flag: "--dns-server", cure: "NAME=external or --consul-mode=endpoints; add"},
		{args: "--controllers=external --external-allowed-cidrs=10.0.0.1", flag: "--external-allowed-cidrs", cure: "write it like"},
		{args: "--watch-namespace=a --mirror-namespace=b", flag: "--mirror-namespace", cure: `set both to "a"`},
		{args: "--removal-hold=soon", flag: "--removal-hold", cure: "never"},
		{args: "--log-format=xml", flag: "--log-format", cure: "text or json"},
		{env: "SVCBRIDGE_WORKERS=0", flag: "--workers", cure: "1 or more"},
	} {
		args := append([]string{"run", "--kubeconfig", link.Kubeconfig}, strings.Fields(test.args)...)
		result := lab.RunSvcbridge(t, lab.Command{Args: args, Env: strings.Fields(test.env)})
		if result.Code != 2 || !strings.Contains(result.Stderr, test.flag) || !strings.Contains(result.Stderr, test.cure) {
			t.Errorf("%+v: exit code %d, with %s", test, result.Code, result.Stderr)
		}
	}
}
