//go:build unix

package ops

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// badFiles make a file that must not be read. Each is known by the words that refuse it.
var badFiles = map[string]func(path string) error{
	"a named pipe": func(path string) error { return syscall.Mkfifo(path, 0o600) },
	"limit of": func(path string) error {
		return os.WriteFile(path, []byte(strings.Repeat("# padding\n", 1<<20)), 0o600)
	},
}

// withTokenFile returns an account's kubeconfig, changed to take its token from a file.
func withTokenFile(t *testing.T, account *lab.Account, path string) string {
	return strings.Replace(read(t, account.Kubeconfig), "token: "+account.Config.BearerToken, "tokenFile: "+path, 1)
}

func TestABadFileAmongTheKubeconfigsStopsNoOtherRemote(t *testing.T) {
	t.Parallel()
	for refusal, create := range badFiles {
		t.Run(refusal, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.export("web", "10.1.0.1")
			d, reader := s.start(), rig.Reader(s.east)

			lab.Check(t, create(filepath.Join(s.remotes, "bad")))
			token := filepath.Join(t.TempDir(), "token")
			lab.Check(t, create(token))
			namesToken := []byte(withTokenFile(t, reader, token))
			lab.Check(t, os.WriteFile(filepath.Join(s.remotes, "bad-token"), namesToken, 0o600))
			lab.Eventually(t, sourceSays(d, "bad", refusal))
			lab.Eventually(t, sourceSays(d, "bad-token", token, refusal))

			lab.Check(t, os.WriteFile(filepath.Join(s.remotes, "east"), []byte(read(t, reader.Kubeconfig)), 0o600))
			s.mirrors("web", "10.1.0.1")
			lab.Eventually(t, d.HasMetric(2, "svcbridge_remote_config_errors"))
		})
	}
}

func TestEveryFileThatASettingNamesIsBounded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const consul = "--controllers=consul --consul-address=127.0.0.1:1 " // Each case ends before it connects.
	const direct = "--remote-server=east=https://127.0.0.1:1 --remote-ca-url=east=https://127.0.0.1:1 "
	for refusal, create := range badFiles {
		bad := filepath.Join(t.TempDir(), "bad")
		lab.Check(t, create(bad))
		namesBad := write(t, withTokenFile(t, s.Account, bad))
		for _, test := range []struct {
			args, env string
			code      int
		}{
			{args: "--config=" + bad, code: 2},
			{args: "--semaphore-config=" + bad, code: 2},
			{args: "--kubeconfig=" + bad, code: 2},
			{args: "--kubeconfig=" + namesBad, code: 2},
			{args: "--remote-kubeconfig=east=" + bad, code: 2},
			{args: direct + "--remote-token-file=east=" + bad, code: 2},
			{args: consul + "--consul-auth-method=k8s --consul-auth-token-file=" + bad, code: 1},
			{args: consul, env: "CONSUL_HTTP_TOKEN_FILE=" + bad, code: 1},
			{args: consul, env: "CONSUL_CACERT=" + bad, code: 1},
			{args: consul, env: "CONSUL_CAPATH=" + filepath.Dir(bad), code: 1},
		} {
			args := append([]string{"check"}, s.Args(strings.Fields(test.args)...)...)
			result := lab.RunSvcbridge(t, lab.Command{Args: args, Env: strings.Fields(test.env)})
			expect(t, result, test.code, bad, refusal)
		}
	}
}
