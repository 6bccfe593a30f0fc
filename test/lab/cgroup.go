package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/util/sets"
)

const cgroupRoot = "/sys/fs/cgroup"

// makeCgroups makes an empty cgroup in each hierarchy, until the workspace closes.
func (w *workspace) makeCgroups() (dirs []string, err error) {
	self, err := procfs.Self()
	if err != nil {
		return nil, err
	}
	own, err := self.Cgroups()
	if err != nil {
		return nil, err
	}
	parents, err := cgroupParents(cgroupRoot, own)
	if err != nil {
		return nil, err
	}
	for _, parent := range parents {
		dir, err := os.MkdirTemp(parent, fmt.Sprintf("svcbridge-lab-%d-", os.Getpid()))
		if err != nil {
			return nil, fmt.Errorf("make a cgroup: %w", err)
		}
		w.onClose(func() {
			// The removal fails until the last process has ended.
			if err := pollPatiently(context.Background(), func() error { return removeCgroup(dir) }); err != nil {
				fmt.Fprintln(os.Stderr, "lab: a cgroup is left:", err)
			}
		})
		if err := inheritCPUSet(parent, dir); err != nil {
			return nil, err
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

// cgroupParents returns where to make cgroups. With cgroup v1 those are the process's own, so that
// its limits hold for a node too.
func cgroupParents(root string, own []procfs.Cgroup) (parents []string, err error) {
	_, err = os.Stat(filepath.Join(root, "cgroup.controllers"))
	onlyV2 := err == nil
	for _, group := range own {
		hierarchy := strings.TrimPrefix(strings.Join(group.Controllers, ","), "name=")
		if group.HierarchyID == 0 {
			if onlyV2 {
				parent, err := delegatingCgroup(root, group.Path)
				return []string{parent}, err
			}
			hierarchy = "unified"
		}
		// A hierarchy need not be mounted.
		if _, err := os.Stat(filepath.Join(root, hierarchy)); err == nil {
			parents = append(parents, filepath.Join(root, hierarchy, group.Path))
		}
	}
	return parents, nil
}

// delegatingCgroup returns the nearest cgroup of v2, from path upwards, whose children get the
// controllers that containers need. Apart from the root, a cgroup with processes can't be that one.
func delegatingCgroup(root, path string) (string, error) {
	for ; ; path = filepath.Dir(path) {
		enabled, err := os.ReadFile(filepath.Join(root, path, "cgroup.subtree_control"))
		switch {
		case err != nil:
			return "", err
		case sets.New(strings.Fields(string(enabled))...).HasAll("cpu", "memory", "pids"):
			return filepath.Join(root, path), nil
		case path == "/":
			return "", fmt.Errorf("no cgroup above this process hands on the controllers that pods need; "+
				"write \"+cpu +memory +pids\" to %s/cgroup.subtree_control", root)
		}
	}
}

// inheritCPUSet is needed because a new cpuset of cgroup v1 is empty, and takes no process.
func inheritCPUSet(parent, dir string) error {
	if _, err := os.Stat(filepath.Join(dir, "cpuset.effective_cpus")); err != nil {
		return nil // It is another hierarchy, or v2.
	}
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(parent, name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), value, 0); err != nil {
			return err
		}
	}
	return nil
}

// removeCgroup removes only folders, from the bottom up: the files in them go by themselves.
func removeCgroup(top string) error {
	var dirs []string
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return err
	})
	for _, dir := range slices.Backward(dirs) {
		err = errors.Join(err, os.Remove(dir))
	}
	return err
}
