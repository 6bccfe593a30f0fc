//go:build unix

package kube

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestReadFileTakesOnlyRegularFilesWithinTheLimit(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	if err := errors.Join(
		os.WriteFile(at("full"), make([]byte, MaxFileSize), 0o600),
		os.WriteFile(at("large"), make([]byte, MaxFileSize+1), 0o600),
		syscall.Mkfifo(at("pipe"), 0o600),
		os.Symlink("pipe", at("link")),
		os.Mkdir(at("folder"), 0o700),
	); err != nil {
		t.Fatal(err)
	}
	if data, err := ReadFile(at("full")); err != nil || len(data) != MaxFileSize {
		t.Errorf("a file of the limit's size gives %d bytes and %v", len(data), err)
	}
	if _, err := ReadFile(at("absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
	for name, mode := range map[string]fs.FileMode{
		"large": 0, "pipe": fs.ModeNamedPipe, "link": fs.ModeNamedPipe, "folder": fs.ModeDir,
	} {
		_, err := ReadFile(at(name))
		if want := (RefusedFileError{Path: at(name), Mode: mode, Limit: MaxFileSize}); !errors.Is(err, want) {
			t.Errorf("%s gives %v, want %v", name, err, want)
		}
	}
}
