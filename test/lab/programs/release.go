package programs

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// releasePath depends on the URL, so that a new version is a new download.
func (f finder) releasePath(name string, r release) string {
	sum := sha256.Sum256([]byte(r.url))
	return filepath.Join(f.cache, "releases", hex.EncodeToString(sum[:6]), name)
}

func (f finder) fromRelease(ctx context.Context, name string, r release) (string, error) {
	switch {
	case r.url == "":
		return "", errors.New("its makers publish none for this system")
	case !f.downloads:
		return "", errors.New("LAB_DOWNLOADS is off")
	}
	file := path.Base(r.url)
	checksums, err := download(ctx, r.checksumsURL, io.Discard)
	if err != nil {
		return "", err
	}
	want, ok := checksumOf(file, string(checksums))
	if !ok {
		return "", fmt.Errorf("%s has no checksum for %s", r.checksumsURL, file)
	}
	fmt.Fprintf(f.progress, "Downloading %s ", r.url)
	data, err := download(ctx, r.url, &dots{out: f.progress})
	fmt.Fprintln(f.progress)
	if err != nil {
		return "", err
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(data)); !strings.EqualFold(got, want) {
		return "", fmt.Errorf("%s has checksum %s, but its makers published %s", r.url, got, want)
	}
	executable, err := extract(name, file, data)
	if err != nil {
		return "", fmt.Errorf("unpack %s from %s: %w", name, file, err)
	}
	target := f.releasePath(name, r)
	return target, install(target, executable)
}

func download(ctx context.Context, url string, progress io.Writer) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("get %s: %s", url, response.Status)
	}
	data, err := io.ReadAll(io.TeeReader(response.Body, progress))
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", url, err)
	}
	return data, nil
}

// dots prints a dot for every few megabytes written to it.
type dots struct {
	out     io.Writer
	pending int
}

func (d *dots) Write(data []byte) (int, error) {
	const bytesPerDot = 4 << 20
	for d.pending += len(data); d.pending >= bytesPerDot; d.pending -= bytesPerDot {
		fmt.Fprint(d.out, ".")
	}
	return len(data), nil
}

// checksumOf reads sha256sum's format, or a file that holds one bare checksum.
func checksumOf(file, checksums string) (string, bool) {
	if fields := strings.Fields(checksums); len(fields) == 1 {
		return fields[0], true
	}
	for line := range strings.Lines(checksums) {
		if fields := strings.Fields(line); len(fields) == 2 && path.Base(strings.TrimPrefix(fields[1], "*")) == file {
			return fields[0], true
		}
	}
	return "", false
}

var errNotInArchive = errors.New("the archive has no such file")

// extract takes one file out by its base name. Paths in the archive are never
// used for writing.
func extract(name, file string, data []byte) ([]byte, error) {
	switch path.Ext(file) {
	case ".zip":
		return extractZip(name, data)
	case ".gz", ".tgz":
		return extractTar(name, data)
	default:
		return data, nil
	}
}

func extractZip(name string, data []byte) ([]byte, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	for _, entry := range archive.File {
		if entry.Mode().IsRegular() && path.Base(entry.Name) == name {
			content, err := entry.Open()
			if err != nil {
				return nil, err
			}
			return io.ReadAll(content)
		}
	}
	return nil, errNotInArchive
}

func extractTar(name string, data []byte) ([]byte, error) {
	plain, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	archive := tar.NewReader(plain)
	for {
		entry, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil, errNotInArchive
		case err != nil:
			return nil, err
		case entry.Typeflag == tar.TypeReg && path.Base(entry.Name) == name:
			return io.ReadAll(archive)
		}
	}
}

// install makes target appear whole or not at all.
func install(target string, executable []byte) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	partial := target + ".partial"
	if err := os.WriteFile(partial, executable, 0o755); err != nil {
		return err
	}
	return os.Rename(partial, target)
}
