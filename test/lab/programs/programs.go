// Package programs finds the executables that the lab runs, and installs the
// missing ones under .cache. It imports only the standard library, so that
// make can use it without first compiling client-go.
package programs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var found sync.Map // name → path

// Find returns a program's path: from PATH, unless that copy is too old; else
// from conda-forge or Debian; else from its makers' release, checked against
// their checksum. LAB_DOWNLOADS=off rules out the last. Each installation
// prints one line to stderr.
//
// LAB_KUBERNETES=1.29.4 chooses the version of Kubernetes' servers. A copy on
// PATH is then not used for them, so that a test runs on the version it claims.
func Find(ctx context.Context, name string) (string, error) {
	if path, ok := found.Load(name); ok {
		return path.(string), nil
	}
	chosen := strings.TrimPrefix(strings.TrimSpace(os.Getenv("LAB_KUBERNETES")), "v")
	if versionPattern.FindString(chosen) != chosen {
		return "", fmt.Errorf("LAB_KUBERNETES: %q is not a whole version; write it like 1.29.4", chosen)
	}
	known := catalog(runtime.GOOS, runtime.GOARCH, chosen)
	p, ok := known[name]
	if !ok {
		return "", fmt.Errorf("unknown program %q: choose from %s",
			name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	f := finder{cache: cache, progress: os.Stderr, downloads: os.Getenv("LAB_DOWNLOADS") != "off"}
	f.skipPath = chosen != "" && strings.HasPrefix(p.conda, "kubernetes-server=")
	path, err := f.find(ctx, name, p)
	if err == nil {
		found.Store(name, path)
	}
	return path, err
}

type finder struct {
	cache     string
	progress  io.Writer
	downloads bool
	// skipPath rules out a copy on PATH.
	skipPath bool
}

func (f finder) find(ctx context.Context, name string, p program) (string, error) {
	path, pathErr := onPath(ctx, name, p)
	if f.skipPath {
		pathErr = errors.New("not used while LAB_KUBERNETES is set")
	} else if pathErr == nil {
		return path, nil
	}
	unlock, err := Lock(ctx, filepath.Join(f.cache, "programs.lock"))
	if err != nil {
		return "", err
	}
	defer unlock()

	// An earlier download means that the package managers were no help: don't ask them again.
	if path := f.releasePath(name, p.release); exists(path) {
		return path, nil
	}
	path, condaErr := f.fromConda(ctx, name, p.conda)
	if condaErr == nil {
		return path, nil
	}
	path, debianErr := f.fromDebian(ctx, name, debianPackages[name])
	if debianErr == nil {
		return path, nil
	}
	path, releaseErr := f.fromRelease(ctx, name, p.release)
	if releaseErr == nil {
		return path, nil
	}
	return "", fmt.Errorf(
		"%s is missing: put version %v or later on PATH\n  PATH: %w\n  conda-forge: %w\n  Debian: %w\n  release: %w",
		name, p.oldest, pathErr, condaErr, debianErr, releaseErr)
}

// A version is a major and a minor number.
type version [2]int

func (v version) String() string { return fmt.Sprintf("%d.%d", v[0], v[1]) }

var versionPattern = regexp.MustCompile(`(\d+)\.(\d+)\.\d+`)

func onPath(ctx context.Context, name string, p program) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	output, err := exec.CommandContext(ctx, path, p.versionArgs...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("ask %s for its version: %w", path, err)
	}
	match := versionPattern.FindStringSubmatch(string(output))
	if match == nil {
		return path, nil // someone's own build
	}
	var got version
	got[0], _ = strconv.Atoi(match[1])
	got[1], _ = strconv.Atoi(match[2])
	if slices.Compare(got[:], p.oldest[:]) < 0 {
		return "", fmt.Errorf("%s is version %v", path, got)
	}
	return path, nil
}

func (f finder) fromConda(ctx context.Context, name, spec string) (string, error) {
	if spec == "" {
		return "", errors.New("it has no package")
	}
	prefix := filepath.Join(f.cache, "conda", strings.ReplaceAll(spec, "=", "-"))
	// An environment can't be moved into place, so a marker tells a whole one
	// from an interrupted one.
	marker := filepath.Join(prefix, ".complete")
	if !exists(marker) {
		if err := f.createEnvironment(ctx, prefix, spec); err != nil {
			return "", err
		}
		if err := os.WriteFile(marker, nil, 0o644); err != nil {
			return "", err
		}
	}
	return exec.LookPath(filepath.Join(prefix, "bin", name))
}

func (f finder) createEnvironment(ctx context.Context, prefix, spec string) error {
	for _, tool := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(tool); err != nil {
			continue
		}
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		fmt.Fprintf(f.progress, "Installing %s from conda-forge with %s\n", spec, tool)
		return runQuietly(exec.CommandContext(ctx, tool, "create", "--yes", "--prefix", prefix, "--override-channels",
			"--channel", "conda-forge", spec))
	}
	return errors.New("none of micromamba, mamba and conda is on PATH")
}

// runQuietly shows an installer's output only in the error of one that fails.
func runQuietly(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, output)
	}
	return nil
}
