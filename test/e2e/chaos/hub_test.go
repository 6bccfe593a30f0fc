package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// throughHub is the remote that is read through the hub, unless a fault has given it a link.
const throughHub = "east"

// hubWorld is the hub, and the daemon that publishes east's exports on it.
type hubWorld struct {
	*world
	server *cluster
	// emptyBackup has both members, and none of their records or Leases.
	emptyBackup string
	// readerLink leads from west's daemon to the hub. The publisher has publisherLink to the hub, and
	// sourceLink to east.
	readerLink, publisherLink, sourceLink *lab.TestLink
	// linkFolder has the kubeconfig of throughHub while that is a direct link.
	linkFolder string

	publisherArgs []string
	// publisher is nil while it is stopped.
	publisher *lab.TestDaemon
	// drained is true while the hub stores the drains of hubDrained.
	drained bool
}

func newHubWorld(w *world, server *lab.TestCluster) *hubWorld {
	enrol := func(member string) *lab.TestLink {
		return w.addLink(server.NewLink(lab.Must(rig.Enrol(w.t.Context(), server.Cluster, member))(w.t)))
	}
	installation := rig.New(w.t, w.east.up())
	h := &hubWorld{
		world: w, server: &cluster{c: server}, readerLink: enrol("west"), publisherLink: enrol(throughHub),
		sourceLink: w.addLink(w.east.up().NewLink(installation.Account)), linkFolder: w.t.TempDir(),
	}
	h.emptyBackup = server.Backup()
	// It imports nothing, so east has only what the sources' models know of.
	h.publisherArgs = installation.Args("--kubeconfig="+h.sourceLink.Kubeconfig, "--leader-elect=false",
		"--controllers=mirror", "--import-namespaces=!*", "--cluster-name="+throughHub,
		"--hub-kubeconfig="+h.publisherLink.Kubeconfig, "--hub-selector="+joinLabel+"=true")
	return h
}

// readerArgs are the flags of west's daemon.
func (h *hubWorld) readerArgs() []string {
	return []string{"--hub-kubeconfig=" + h.readerLink.Kubeconfig, "--remote-kubeconfig-dir=" + h.linkFolder}
}

func (h *hubWorld) startPublisher() {
	if h.publisher == nil {
		h.publisher = lab.LaunchDaemon(h.t, lab.DaemonOptions{Args: h.publisherArgs})
	}
}

func (h *hubWorld) killPublisher() {
	if h.publisher != nil {
		h.publisher.Stop()
		h.publisher = nil
	}
}

// useLink has throughHub read directly, since a link wins over a member of the same name.
func (h *hubWorld) useLink() {
	// The daemon must never read half of the file.
	draft := filepath.Join(h.t.TempDir(), throughHub)
	lab.Check(h.t, os.WriteFile(draft, lab.Must(os.ReadFile(h.remoteLinks[throughHub].Kubeconfig))(h.t), 0o600))
	lab.Check(h.t, os.Rename(draft, filepath.Join(h.linkFolder, throughHub)))
}

// heal leaves the records and the Leases as they are, since only the publisher may repair them.
func (h *hubWorld) heal() {
	h.server.up()
	h.startPublisher()
	lab.Check(h.t, os.RemoveAll(filepath.Join(h.linkFolder, throughHub)))
}

// checkReader wants west to read through the hub, and to find no fault with any record there.
func (h *hubWorld) checkReader(status report.Status) error {
	if !slices.ContainsFunc(status.Sources, func(s report.SourceStatus) bool {
		// Each drain has a warning of its own.
		return s.Name == throughHub && s.Hub == hub.DefaultName && len(s.Warnings) == len(s.Drains)
	}) {
		return fmt.Errorf("%s has a warning, or is not read through the hub: %+v", throughHub, status.Sources)
	}
	return nil
}

// expectPublisherVerified has a process without the publisher's history compare east with its records.
func (h *hubWorld) expectPublisherVerified() {
	h.eventually(func() error {
		if result := lab.Svcbridge(h.t, append([]string{"verify"}, h.publisherArgs...)...); result.Code != 0 {
			return fmt.Errorf("verify in east exited with %d:\n%s%s", result.Code, result.Stdout, result.Stderr)
		}
		return nil
	})
}
