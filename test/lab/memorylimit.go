package lab

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
)

// WithMemoryLimit returns a program that runs binary in a new cgroup, in which the kernel kills it
// past limit bytes. The cgroup lies inside this process's own. It needs root and cgroup v1.
func WithMemoryLimit(t TB, binary string, limit int) string {
	t.Helper()
	groups := Must(Must(procfs.Self())(t).Cgroups())(t)
	i := slices.IndexFunc(groups, func(group procfs.Cgroup) bool {
		return slices.Contains(group.Controllers, "memory")
	})
	if i < 0 {
		t.Skipf("a memory limit needs the memory controller of cgroup v1, which this machine lacks")
	}
	group, err := os.MkdirTemp(filepath.Join("/sys/fs/cgroup/memory", groups[i].Path), "svcbridge-lab-")
	if err != nil {
		t.Skipf("a memory limit needs the permission to make a cgroup: %v", err)
	}
	dir := Must(os.MkdirTemp("", "svcbridge-lab-"))(t)
	t.Cleanup(func() { _, _ = os.Remove(group), os.RemoveAll(dir) })
	Check(t, os.WriteFile(filepath.Join(group, "memory.limit_in_bytes"), []byte(strconv.Itoa(limit)), 0o600))
	Check(t, os.Symlink(binary, filepath.Join(dir, "binary")))
	Check(t, os.Symlink(group, filepath.Join(dir, "group")))
	script := filepath.Join(dir, "limited")
	Check(t,
		os.WriteFile(script,
			[]byte("#!/bin/sh\necho $$ >\"${0%/*}/group/cgroup.procs\" && exec \"${0%/*}/binary\" \"$@\"\n"), 0o700))
	return script
}
