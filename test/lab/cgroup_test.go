package lab

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/prometheus/procfs"
)

func TestCgroupParents(t *testing.T) {
	v2 := func(inRoot, inSlice string) fstest.MapFS {
		return fstest.MapFS{
			"cgroup.controllers":                              {},
			"cgroup.subtree_control":                          {Data: []byte(inRoot)},
			"user.slice/cgroup.subtree_control":               {Data: []byte(inSlice)},
			"user.slice/session.scope/cgroup.subtree_control": {},
		}
	}
	inSession := []procfs.Cgroup{{Path: "/user.slice/session.scope"}}
	for name, c := range map[string]struct {
		files     fstest.MapFS
		own       []procfs.Cgroup
		want      []string
		complaint string
	}{
		"v1 takes the own cgroup of each mounted hierarchy": {
			files: fstest.MapFS{"cpu,cpuacct/tasks": {}, "systemd/tasks": {}, "unified/cgroup.procs": {}},
			own: []procfs.Cgroup{
				{HierarchyID: 3, Controllers: []string{"rdma"}, Path: "/"},
				{HierarchyID: 2, Controllers: []string{"cpu", "cpuacct"}, Path: "/job"},
				{HierarchyID: 1, Controllers: []string{"name=systemd"}, Path: "/"},
				{Path: "/job"},
			},
			want: []string{"cpu,cpuacct/job", "systemd", "unified/job"},
		},
		"v2 takes the nearest that delegates": {
			files: v2("cpu memory pids\n", "cpu io memory pids\n"), own: inSession, want: []string{"user.slice"},
		},
		"v2 passes one that delegates too few": {
			files: v2("cpu memory pids\n", "memory pids\n"), own: inSession, want: []string{"."},
		},
		"v2 names the fix": {
			files: v2("memory pids\n", "memory pids\n"), own: inSession, complaint: "+cpu +memory +pids",
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			Check(t, os.CopyFS(root, c.files))
			parents, err := cgroupParents(root, c.own)
			if c.complaint != "" {
				if err == nil || !strings.Contains(err.Error(), c.complaint) {
					t.Errorf("got the error %v, want one with %q", err, c.complaint)
				}
				return
			}
			Check(t, err)
			for i := range parents {
				parents[i] = Must(filepath.Rel(root, parents[i]))(t)
			}
			if !slices.Equal(parents, c.want) {
				t.Errorf("got %q, want %q", parents, c.want)
			}
		})
	}
}
