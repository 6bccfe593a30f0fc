package programs

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
)

const toolContent = "the tool"

func archives(t *testing.T) (tgz, zipped []byte) {
	t.Helper()
	files := fstest.MapFS{"tool/README": {Data: []byte("not it")}, "tool/tool": {Data: []byte(toolContent)}}
	var tarBytes, zipBytes bytes.Buffer
	compressor := gzip.NewWriter(&tarBytes)
	tarWriter, zipWriter := tar.NewWriter(compressor), zip.NewWriter(&zipBytes)
	err := errors.Join(tarWriter.AddFS(files), tarWriter.Close(), compressor.Close(), zipWriter.AddFS(files),
		zipWriter.Close())
	if err != nil {
		t.Fatal(err)
	}
	return tarBytes.Bytes(), zipBytes.Bytes()
}

// publish serves a release on loopback, and counts the requests.
func publish(t *testing.T, file string, data []byte, checksums string) (release, *atomic.Int32) {
	var requests atomic.Int32
	files := http.FileServerFS(fstest.MapFS{file: {Data: data}, "SUMS": {Data: []byte(checksums)}})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		files.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return release{server.URL + "/" + file, server.URL + "/SUMS"}, &requests
}

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func TestReleaseIsDownloadedOnce(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	tgz, zipped := archives(t)
	for file, c := range map[string]struct {
		data      []byte
		checksums string
	}{
		"tool":        {[]byte(toolContent), sum([]byte(toolContent))},
		"tool.tar.gz": {tgz, sum(zipped) + "  tool.zip\n" + sum(tgz) + "  tool.tar.gz\n"},
		"tool.zip":    {zipped, sum(zipped) + " *tool.zip\n"},
	} {
		t.Run(file, func(t *testing.T) {
			r, requests := publish(t, file, c.data, c.checksums)
			f := finder{cache: t.TempDir(), progress: io.Discard, downloads: true}
			var group sync.WaitGroup
			for range 3 {
				group.Go(func() {
					path, err := f.find(t.Context(), "tool", program{conda: "tool=1", release: r})
					if content, _ := os.ReadFile(path); string(content) != toolContent {
						t.Errorf("installed %q, error %v", content, err)
					}
				})
			}
			group.Wait()
			if got := requests.Load(); got != 2 {
				t.Errorf("%d requests, want one for the checksums and one for the file", got)
			}
		})
	}
}

func TestBadReleaseIsNotInstalled(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	tgz, zipped := archives(t)
	for complaint, c := range map[string]struct {
		name, checksums string
		downloads       bool
	}{
		"but its makers published": {"tool", sum(zipped) + "  tool.tgz", true},
		"has no checksum":          {"tool", sum(tgz) + "  other.tgz", true},
		"has no such file":         {"other", sum(tgz) + "  tool.tgz", true},
		"LAB_DOWNLOADS is off":     {"tool", sum(tgz) + "  tool.tgz", false},
	} {
		r, _ := publish(t, "tool.tgz", tgz, c.checksums)
		f := finder{cache: t.TempDir(), progress: io.Discard, downloads: c.downloads}
		_, err := f.find(t.Context(), c.name, program{release: r})
		if err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("got %v, want an error with %q", err, complaint)
		}
		if exists(f.releasePath(c.name, r)) {
			t.Errorf("%s: installed all the same", complaint)
		}
	}
}

func TestPathIsUsedUnlessTooOld(t *testing.T) {
	if testing.Short() {
		t.Skip("-short starts no program")
	}
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	tool := filepath.Join(dir, "tool")
	if err := install(tool, []byte("#!/bin/sh\necho tool v1.20.2\n")); err != nil {
		t.Fatal(err)
	}
	f := finder{cache: t.TempDir(), progress: io.Discard}
	if path, err := f.find(t.Context(), "tool", program{oldest: version{1, 9}}); path != tool {
		t.Errorf("found %q, error %v; want %s", path, err, tool)
	}
	if _, err := f.find(t.Context(), "tool", program{oldest: version{1, 27}}); err == nil ||
		!strings.Contains(err.Error(), "is version 1.20") {
		t.Errorf("got %v, want the old version named", err)
	}
}

func TestInstallerIsShownOnlyWhenItFails(t *testing.T) {
	if testing.Short() {
		t.Skip("-short starts no program")
	}
	for _, code := range []int{0, 1} {
		// The installer's fourth argument is the folder to create.
		dir := t.TempDir()
		script := fmt.Sprintf(
			"#!/bin/sh\necho solving\necho linking >&2\nmkdir -p \"$4/bin\"\ncp \"$0\" \"$4/bin/tool\"\nexit %d\n",
			code)
		if err := install(filepath.Join(dir, "micromamba"), []byte(script)); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
		var progress strings.Builder
		_, err := finder{cache: t.TempDir(), progress: &progress}.fromConda(t.Context(), "tool", "tool=1")
		if want := "Installing tool=1 from conda-forge with micromamba\n"; progress.String() != want {
			t.Errorf("the progress is %q, want %q", progress.String(), want)
		}
		if code == 0 && err != nil || code == 1 && !strings.Contains(fmt.Sprint(err), "solving\nlinking") {
			t.Errorf("after the exit code %d, the error is %v", code, err)
		}
	}
}
