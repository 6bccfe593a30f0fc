package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/lab/programs"
)

// Image is the image that the chart and the manifests name by default.
const Image = "ghcr.io/svcbridge/svcbridge:dev"

var versionStamp = regexp.MustCompile(`-X \S+=`)

// CanBuildImages returns what this machine lacks for [BuildImage], or nil.
func CanBuildImages() error {
	if _, err := exec.LookPath("buildah"); err != nil {
		return fmt.Errorf("the image needs the package buildah: %w", err)
	}
	return nil
}

// BuildImage builds the Dockerfile, with the name's tag as the version, and returns the archive.
// It needs root. The builder stage needs a base image from the network, so a binary that is built
// here, with the Dockerfile's version flag, stands in for that stage.
func BuildImage(ctx context.Context, name string) ([]byte, error) {
	root, err := programs.RepoRoot()
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(root, "Dockerfile"))
	if err != nil {
		return nil, err
	}
	dockerfile := string(text)
	dir, err := os.MkdirTemp("", "svcbridge-lab-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	stage, archive := filepath.Join(dir, "stage"), filepath.Join(dir, "image.tar")
	lastStage := dockerfile[strings.LastIndex(dockerfile, "\nFROM "):]
	err = errors.Join(
		os.MkdirAll(filepath.Join(stage, "etc/ssl/certs"), 0o755),
		os.WriteFile(filepath.Join(stage, "etc/ssl/certs/ca-certificates.crt"), nil, 0o644),
		os.WriteFile(filepath.Join(stage, "Dockerfile"), []byte("FROM scratch AS build\nCOPY . /"+lastStage), 0o644))
	if err != nil {
		return nil, err
	}

	version := name[strings.LastIndex(name, ":")+1:]
	buildah := func(args ...string) lab.Command {
		store := []string{
			"--storage-driver=vfs", "--root=" + filepath.Join(dir, "store"), "--runroot=" + filepath.Join(dir, "run"),
		}
		return lab.Command{Path: "buildah", Args: append(store, args...), Env: []string{"BUILDAH_ISOLATION=chroot"}}
	}
	for _, command := range []lab.Command{
		{
			Path: "go", Dir: root, Env: []string{"CGO_ENABLED=0"},
			Args: []string{
				"build", "-ldflags=-s -w " + versionStamp.FindString(dockerfile) + version, "-o",
				filepath.Join(stage, "out/svcbridge"),
			},
		},
		buildah("build", "--pull-never", "--build-arg=VERSION="+version, "--tag="+name, stage),
		buildah("push", name, "docker-archive:"+archive+":"+name),
	} {
		if _, err := command.Output(ctx); err != nil {
			return nil, fmt.Errorf("build %s: %w", name, err)
		}
	}
	return os.ReadFile(archive)
}
