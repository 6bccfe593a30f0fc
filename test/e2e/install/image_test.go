package install

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/svcbridge/svcbridge/test/lab"
)

// The builder stage needs a base image from the network, so a binary built
// here, with the Dockerfile's version flag, stands in for it.
func TestImageRuns(t *testing.T) {
	lab.SkipIfShort(t)
	t.Parallel()
	if os.Geteuid() != 0 {
		lab.Need(t, errors.New("building the image needs root"))
	}
	program, err := exec.LookPath("buildah")
	lab.Need(t, err)

	const version = "v0.0.0-image"
	dockerfile := readFile(t, "Dockerfile")
	lastStage := dockerfile[strings.LastIndex(dockerfile, "\nFROM "):]
	stamp := regexp.MustCompile(`-X \S+=`).FindString(dockerfile) + version
	dir := writeFiles(t, map[string]string{
		"Dockerfile":                        "FROM scratch AS build\nCOPY . /" + lastStage,
		"etc/ssl/certs/ca-certificates.crt": "",
	})
	lab.Must(lab.Command{
		Path: "go", Dir: lab.RepoPath(t, "."), Env: []string{"CGO_ENABLED=0"},
		Args: []string{"build", "-ldflags=-s -w " + stamp, "-o", filepath.Join(dir, "out/svcbridge")},
	}.Output(t.Context()))(t)

	store := []string{"--storage-driver=vfs", "--root=" + t.TempDir(), "--runroot=" + t.TempDir()}
	buildah := func(args ...string) string {
		t.Helper()
		command := lab.Command{Path: program, Args: append(store, args...), Env: []string{"BUILDAH_ISOLATION=chroot"}}
		return strings.TrimSpace(lab.Must(command.Output(t.Context()))(t))
	}
	buildah("build", "--pull-never", "--tag=svcbridge", dir)
	container := buildah("from", "--pull-never", "svcbridge")
	user, entrypoint, _ := strings.Cut(buildah("inspect", "--format={{.OCIv1.Config.User}} {{index .OCIv1.Config.Entrypoint 0}}", container), " ")
	if user != "65532:65532" {
		t.Errorf("the image runs as %q", user)
	}
	if out := buildah("run", container, "--", entrypoint, "version"); !strings.Contains(out, version) {
		t.Errorf("version printed %q, want %s in it", out, version)
	}
}
