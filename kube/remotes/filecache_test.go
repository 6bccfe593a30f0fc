package remotes

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAFileIsParsedAgainExactlyWhenAnInputChanges(t *testing.T) {
	specs, loader := Specs{Dir: t.TempDir()}, &Loader{}
	// Each version has the same size and modification time.
	write := func(name, content string) {
		path := filepath.Join(specs.Dir, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)); err != nil {
			t.Fatal(err)
		}
	}
	kubeconfig := func(server string) string {
		return "{clusters: [{name: c, cluster: {server: '" + server +
			"'}}], users: [{name: u, user: {tokenFile: secret}}], contexts: [{name: x, context: {cluster: c, " +
			"user: u}}]}"
	}
	load := func() Remote {
		t.Helper()
		loaded, err := loader.Load(specs)
		if err != nil || len(loaded) != 1 {
			t.Fatalf("got %v and %v, want one remote", loaded, err)
		}
		return loaded[0]
	}
	expect := func(server, token string) {
		t.Helper()
		if file := load(); file.Err != nil || file.Connection.Config.Host != server ||
			file.Connection.Config.BearerToken != token {
			t.Fatalf("got %+v, want the server %s and the token %s", file, server, token)
		}
		if first, second := load(), load(); first.Connection != second.Connection {
			t.Fatal("a file that has not changed was parsed again")
		}
	}

	write("east", kubeconfig("https://a.example"))
	for range 3 {
		if load().Err == nil {
			t.Fatal("a kubeconfig without its token file has loaded")
		}
	}
	write("secret", "one")
	expect("https://a.example", "one")
	write("secret", "two")
	expect("https://a.example", "two")
	write("east", kubeconfig("https://b.example"))
	expect("https://b.example", "two")
}
