package programs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// debianFolders are where Debian's packages put their programs.
var debianFolders = []string{"usr/bin", "usr/sbin", "bin", "usr/lib/cni"}

// fromDebian only unpacks a package, because to install it would need root and could start a service.
func (f finder) fromDebian(ctx context.Context, name, pkg string) (string, error) {
	if pkg == "" {
		return "", errors.New("the lab takes no package for it")
	}
	root := filepath.Join(f.cache, "debian", pkg)
	if !exists(root) {
		if err := f.unpackDebian(ctx, pkg, root); err != nil {
			return "", err
		}
	}
	for _, folder := range debianFolders {
		if path := filepath.Join(root, folder, name); exists(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("the package %s has no such program", pkg)
}

// unpackDebian makes root appear whole or not at all.
func (f finder) unpackDebian(ctx context.Context, pkg, root string) error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return err
	}
	partial := root + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(partial)

	fmt.Fprintf(f.progress, "Unpacking %s from Debian\n", pkg)
	download := exec.CommandContext(ctx, "apt-get", "download", pkg)
	download.Dir = partial
	if err := runQuietly(download); err != nil {
		return fmt.Errorf("%w\nIf the package lists are missing or old, run `apt-get update`", err)
	}
	archives, err := os.ReadDir(partial)
	if err != nil {
		return err
	}
	if len(archives) != 1 {
		return fmt.Errorf("apt-get download %s left %d files, want 1", pkg, len(archives))
	}
	files := filepath.Join(partial, "files")
	if err := runQuietly(exec.CommandContext(ctx, "dpkg-deb", "--extract", filepath.Join(partial, archives[0].Name()),
		files)); err != nil {
		return err
	}
	return os.Rename(files, root)
}
