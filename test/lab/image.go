package lab

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"runtime"
	"strings"
	"testing/fstest"
)

// An Image is a container image of one layer, made from programs of this machine.
type Image struct {
	Name    string
	Command []string
	files   fstest.MapFS
}

// AddFile adds an executable file at an absolute path.
func (i *Image) AddFile(target string, content []byte) {
	i.add(target, &fstest.MapFile{Data: content, Mode: 0o755})
}

func (i *Image) add(target string, file *fstest.MapFile) {
	if i.files == nil {
		i.files = fstest.MapFS{}
	}
	i.files[strings.TrimPrefix(path.Clean(target), "/")] = file
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// AddProgram copies a program to an absolute path, along with its shared libraries.
func (i *Image) AddProgram(ctx context.Context, target, source string) error {
	// For a static program, ldd lists nothing and its exit code is 1.
	libraries, err := Command{Path: "ldd", Args: []string{source}}.Run(ctx)
	if err != nil {
		return err
	}
	sources := map[string]string{target: source}
	for _, match := range libraryPath.FindAllStringSubmatch(libraries.Stdout, -1) {
		sources[match[1]] = match[1]
	}
	for target, source := range sources {
		content, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		i.AddFile(target, content)
	}
	return nil
}

// AddBusybox puts BusyBox and its commands into /bin. A later file replaces a command.
func (i *Image) AddBusybox(ctx context.Context) error {
	busybox, err := Program(ctx, "busybox")
	if err != nil {
		return err
	}
	commands, err := Command{Path: busybox, Args: []string{"--list"}}.Output(ctx)
	if err != nil {
		return err
	}
	for _, command := range strings.Fields(commands) {
		i.add("/bin/"+command, &fstest.MapFile{Data: []byte("busybox"), Mode: fs.ModeSymlink | 0o777})
	}
	return i.AddProgram(ctx, "/bin/busybox", busybox)
}

// archive returns the image in the format of `docker save`.
func (i *Image) archive() ([]byte, error) {
	layer, err := tarOf(i.files)
	if err != nil {
		return nil, err
	}
	command, commandErr := json.Marshal(i.Command)
	config := fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": {"Env": ["PATH=/bin"], "Cmd": %s},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, command, sha256.Sum256(layer))
	manifest := fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, i.Name)
	archive, err := tarOf(fstest.MapFS{
		"manifest.json": {Data: manifest}, "config.json": {Data: config}, "layer.tar": {Data: layer},
	})
	return archive, errors.Join(commandErr, err)
}

func tarOf(files fs.FS) ([]byte, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	err := errors.Join(writer.AddFS(files), writer.Close())
	return archive.Bytes(), err
}

// LoadImage gives every node the image. No registry can be reached, so a pod whose image has the
// tag "latest", or none, runs only with an imagePullPolicy other than Always.
func (f *Fleet) LoadImage(ctx context.Context, image *Image) error {
	archive, err := image.archive()
	if err != nil {
		return fmt.Errorf("pack %s: %w", image.Name, err)
	}
	return f.LoadArchive(ctx, archive)
}

// LoadArchive is [Fleet.LoadImage] for an archive in the format of `docker save`.
func (f *Fleet) LoadArchive(ctx context.Context, archive []byte) error {
	return f.Each(func(c *FleetCluster) error {
		args := []string{"--address=" + c.disk.path("containerd.sock"), "--namespace=k8s.io", "images", "import", "-"}
		_, err := Command{Path: c.disk.path("bin/ctr"), Args: args, Stdin: string(archive), Netns: c.Node}.Output(ctx)
		return err
	})
}
