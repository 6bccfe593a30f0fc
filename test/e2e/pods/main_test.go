// Package pods tests svcbridge in real pods, with the image from the Dockerfile. Its tests run one
// after another and only under `make test-pods`: some of them allow no failed request, which
// needs CPU to spare.
package pods

import (
	"flag"
	"testing"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var enabled = flag.Bool("pods", false, "run the tests in real pods")

// shop is the namespace of the tests' Services and clients.
const shop = "shop"

func needPods(t *testing.T) {
	t.Helper()
	if !*enabled {
		t.Skip("`make test-pods` runs this")
	}
}

// newFleet shows the log of the first cluster's daemons if the test fails.
func newFleet(t *testing.T, names ...string) rig.Fleet {
	t.Helper()
	needPods(t)
	f := rig.NewFleet(t, lab.FleetOptions{Names: names})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(f.Logs(names[0]))
		}
	})
	return f
}
