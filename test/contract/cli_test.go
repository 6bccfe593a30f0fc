package contract

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/svcbridge/svcbridge/test/lab"
)

var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`)
	// The groups are the shorthand, the name, the value's placeholder and the usage.
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?--([-a-z0-9]+)( \S+)?  +(.*)$`)
	defaultText = regexp.MustCompile(`\(default ([^()]*)\)$`)
)

func TestCommandsAndFlags(t *testing.T) {
	lab.SkipIfShort(t)
	t.Parallel()
	var facts []string
	for _, command := range commandLine.FindAllStringSubmatch(lab.Svcbridge(t, "--help").Stdout, -1) {
		facts = append(facts, command[1])
		for _, flag := range flagLine.FindAllStringSubmatch(lab.Svcbridge(t, command[1], "--help").Stdout, -1) {
			name, takes, initial := command[1]+" --"+flag[2], "a value", "zero"
			if flag[3] == "" {
				takes = "no value"
			}
			if match := defaultText.FindStringSubmatch(flag[4]); match != nil {
				initial = strings.Trim(match[1], `"[]`)
			}
			facts = append(facts, fmt.Sprintf("%s takes %s, default %s", name, takes, initial))
			if flag[1] != "" {
				facts = append(facts, name+" is also "+flag[1])
			}
		}
	}
	Check(t, "testdata/commands.txt", facts)
}

const badValue = "%bad value%"

// Each recorded flag has a variable. Wherever a bad value in the flag changes
// what a command says, the same value in the variable must change it too.
func TestEveryFlagHasItsVariable(t *testing.T) {
	lab.SkipIfShort(t)
	t.Parallel()
	flags := map[string][]string{}
	for _, fact := range Read(t, "testdata/commands.txt") {
		if words := strings.Fields(fact); len(words) > 2 && words[2] == "takes" && words[1] != "--help" {
			flags[words[0]] = append(flags[words[0]], words[1])
		}
	}
	// The flags that `check` shares with `run` are tested once.
	flags["check"] = slices.DeleteFunc(flags["check"], func(flag string) bool {
		return slices.Contains(flags["run"], flag)
	})
	// So are those for Consul, which `prune` looks at only when it is about to connect there.
	flags["prune"] = slices.DeleteFunc(flags["prune"], func(flag string) bool {
		return strings.HasPrefix(flag, "--consul-") && slices.Contains(flags["run"], flag)
	})
	// Cobra's own commands have no variables.
	delete(flags, "help")
	delete(flags, "completion")
	for command := range flags {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			checkVariables(t, command, flags[command])
		})
	}
}

func checkVariables(t *testing.T, command string, flags []string) {
	variable := func(flag string) string {
		return "SVCBRIDGE_" + strings.ToUpper(strings.ReplaceAll(flag[2:], "-", "_"))
	}
	// A cluster that can't be loaded ends each command before its first request.
	usual := []string{command, "--kubeconfig=" + filepath.Join(t.TempDir(), "absent")}
	needed := map[string][]string{
		"lookup": {"web"}, "register": {"web"}, "explain": {"shop/web"}, "prune": {"--held"},
		"link": {"--to-context=west", "--from-context=east"},
	}[command]
	if command == "version" {
		usual = usual[:1]
	}
	says := func(args []string, env ...string) string {
		return lab.RunSvcbridge(t, lab.Command{Args: args, Env: env}).Stderr
	}

	// One run names all the variables whose flags have a type that refuses the value.
	var all []string
	for _, flag := range flags {
		all = append(all, variable(flag)+"="+badValue)
	}
	refused, usually := says(slices.Concat(usual, needed), all...), says(slices.Concat(usual, needed))
	for _, flag := range flags {
		if strings.Contains(refused, variable(flag)+":") {
			continue
		}
		args, baseline := slices.Concat(usual, needed), usually
		if i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, flag) }); i >= 0 {
			args = slices.Delete(args, i, i+1)
			if flag == "--kubeconfig" && command != "link" {
				args = append(args, "--context=absent")
			}
			baseline = says(args)
		}
		if says(args, variable(flag)+"="+badValue) == baseline && says(append(args, flag+"="+badValue)) != baseline {
			t.Errorf("%s is ignored, and %s is not", variable(flag), flag)
		}
	}
}

func serve(t *testing.T, code int, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// refusingCluster returns the flag for a stand-in that forbids every request.
func refusingCluster(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	lab.Check(t, lab.WriteKubeconfig(path, "west", "", &rest.Config{Host: serve(t, http.StatusForbidden, "{}")}))
	return "--kubeconfig=" + path
}

func TestExitCodes(t *testing.T) {
	lab.SkipIfShort(t)
	t.Parallel()
	status := func(healthy bool, state string) string {
		return "--url=" + serve(t, http.StatusOK, fmt.Sprintf(`{"version": "1", "instance": "default", "leader": true,
			"sources": [{"name": "east", "healthy": %t}], "services": [{"origin": "east/shop/web", "state": %q}]}`,
			healthy, state))
	}
	refusing := refusingCluster(t)
	for code, commands := range map[int][][]string{
		0: {
			{"version"}, {"--help"}, {"status", status(false, "held")},
			{"status", "--exit-code", status(true, "synced")},
		},
		1: {
			{"status", "--url=" + serve(t, http.StatusInternalServerError, "")}, {"check", refusing},
			{"prune", "--all", refusing},
			{"lookup", "web", refusing}, {"drain", refusing},
		},
		2: {
			{"no-such-command"}, {"run", "--no-such-flag"}, {"run", "--controllers=no-such", refusing},
			{"prune", refusing},
			{"link", refusing}, {"lookup", refusing}, {"register", "web", refusing},
			{"status", "-o", "no-such", refusing},
			{"drain", "not a name", refusing}, {"explain", refusing}, {"unlink", refusing},
			{"verify", "--controllers=no-such", refusing},
		},
		3: {{"status", "--exit-code", status(false, "synced")}, {"status", "--exit-code", status(true, "held")}},
	} {
		for _, args := range commands {
			if result := lab.Svcbridge(t, args...); result.Code != code {
				t.Errorf("%q exits with %d, and was released with %d:\n%s", args, result.Code, code, result.Stderr)
			}
		}
	}
}

// Each case sets variables without which no request of that form would arrive.
func TestConsulVariables(t *testing.T) {
	lab.SkipIfShort(t)
	t.Parallel()
	var last atomic.Pointer[http.Request]
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		last.Store(r)
		w.WriteHeader(http.StatusForbidden)
	})
	plain, secure := httptest.NewServer(handler), httptest.NewTLSServer(handler)
	defer plain.Close()
	defer secure.Close()
	authorities := t.TempDir()
	authority, token := filepath.Join(authorities, "ca.pem"), filepath.Join(t.TempDir(), "token")
	lab.Check(t,
		os.WriteFile(authority,
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	lab.Check(t, os.WriteFile(token, []byte("from-file"), 0o600))
	refusing := refusingCluster(t)
	check := func(address string, env ...string) lab.Result {
		return lab.RunSvcbridge(t, lab.Command{
			Args: []string{"check", "--controllers=consul", refusing}, Env: append(env, "CONSUL_HTTP_ADDR="+address),
		})
	}

	for _, c := range []struct{ address, env, want string }{
		{plain.URL, "CONSUL_HTTP_TOKEN=one", "token=one"},
		{plain.URL, "CONSUL_ACL_TOKEN=two", "token=two"},
		{plain.URL, "CONSUL_HTTP_TOKEN_FILE=" + token, "token=from-file"},
		{plain.URL, "CONSUL_HTTP_AUTH=ann:word", "user=ann"},
		{plain.URL, "CONSUL_NAMESPACE=team", "ns=team"},
		{plain.URL, "CONSUL_PARTITION=part", "partition=part"},
		{secure.URL, "CONSUL_CACERT=" + authority, "tls="},
		{secure.URL, "CONSUL_CAPATH=" + authorities, "tls="},
		{secure.URL, "CONSUL_HTTP_SSL_VERIFY=false", "tls="},
		{secure.URL, "CONSUL_TLS_SERVER_NAME=example.com\nCONSUL_CACERT=" + authority, "tls=example.com"},
		{secure.Listener.Addr().String(), "CONSUL_HTTP_SSL=true\nCONSUL_CACERT=" + authority, "tls="},
	} {
		last.Store(nil)
		result, got := check(c.address, strings.Split(c.env, "\n")...), "no request"
		if r := last.Load(); r != nil {
			user, _, _ := r.BasicAuth()
			got = fmt.Sprintf("%s token=%s user=%s", r.URL, r.Header.Get("X-Consul-Token"), user)
			if r.TLS != nil {
				got += " tls=" + r.TLS.ServerName
			}
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("with %q, Consul got %s, want %s:\n%s%s", c.env, got, c.want, result.Stdout, result.Stderr)
		}
	}
	for _, pair := range [][2]string{{"CERT", "KEY"}, {"KEY", "CERT"}} {
		result := check(secure.URL, "CONSUL_CLIENT_"+pair[0]+"="+token+"-absent", "CONSUL_CLIENT_"+pair[1]+"="+token)
		if !strings.Contains(result.Stdout+result.Stderr, token+"-absent") {
			t.Errorf("the file in CONSUL_CLIENT_%s was not opened:\n%s%s", pair[0], result.Stdout, result.Stderr)
		}
	}
}
