// Package conformance runs the official suite of the Multi-Cluster Services API for
// `make conformance`, which builds it and CoreDNS from the modules in the folders below.
package conformance

import (
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var tools = flag.String("tools", "", "folder that holds the programs suite and coredns, and gets the suite's reports")

func tool(t *testing.T, name string) string {
	if *tools == "" {
		t.Skip("`make conformance` runs this")
	}
	return filepath.Join(*tools, name)
}

const corefile = `.:53 {
	errors
	ready
	kubernetes cluster.local clusterset.local {
		kubeconfig $KUBECONFIG
		multicluster clusterset.local
	}
}
`

func TestWholeSuiteInRealPods(t *testing.T) {
	suite, coredns := tool(t, "suite"), tool(t, "coredns")
	t.Parallel()
	f := rig.NewFleet(t, lab.FleetOptions{
		Names: []string{"west", "east"}, Prepare: rig.InstallMCS,
		DNS: lab.DNSOptions{Binary: coredns, Corefile: corefile},
	})
	loadStandIn(t, f, "docker.io/alpine/socat:1.7.4.4", map[string]string{"socat": "socat"})
	// BusyBox's sh would run its own nc and nslookup, which lack options that the suite uses.
	loadStandIn(t, f, "docker.io/nicolaka/netshoot:v0.15", map[string]string{
		"sh": "dash", "nc": "nc.openbsd", "nslookup": "nslookup",
	})
	lab.Check(t, f.InstallAndLink(t.Context()))

	command := f.Command(suite)
	command.Dir = *tools
	runSuite(t, "28 Passed | 0 Failed | 0 Pending | 0 Skipped", command)
	t.Logf("the report is %s", filepath.Join(*tools, "report.html"))
}

// loadStandIn replaces an image from a registry with BusyBox and some programs of this machine,
// which are given by the names that they get in the image.
func loadStandIn(t *testing.T, f rig.Fleet, name string, programs map[string]string) {
	image := &lab.Image{Name: name}
	lab.Check(t, image.AddBusybox(t.Context()))
	for command, program := range programs {
		path, err := exec.LookPath(program)
		if err != nil {
			lab.Need(t,
				fmt.Errorf("the suite's images need the packages socat, netcat-openbsd and bind9-dnsutils: %w", err))
		}
		lab.Check(t, image.AddProgram(t.Context(), "/bin/"+command, path))
	}
	lab.Check(t, f.LoadImage(t.Context(), image))
}

func runSuite(t *testing.T, want string, command lab.Command) {
	t.Helper()
	command.Args = append(command.Args, "-contexts=west,east", "-project=svcbridge", "-ginkgo.no-color", "-ginkgo.v")
	result := lab.Must(command.Run(t.Context()))(t)
	if result.Code != 0 || !strings.Contains(result.Stdout, want) {
		t.Fatalf("the suite exited with %d; want 0 and %q:\n%s%s", result.Code, want, result.Stdout, result.Stderr)
	}
	t.Log(want)
}
