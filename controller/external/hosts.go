package external

import (
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube"
)

// entry is one item of the annotation. It has either an address or a host.
type entry struct {
	address, host string
	// port is 0 for the Service's targetPort.
	port int32
}

// spacedPort finds a port with spaces around its colon. Splitting there would leave a valid
// entry with the wrong port.
var spacedPort = regexp.MustCompile(`[ \t]*:[ \t]*(\d+([,\s]|$))`)

func splitEntries(annotation string) []string {
	return plan.SplitList(spacedPort.ReplaceAllString(annotation, ":$1"))
}

func parseEntry(text string) (e entry, _ error) {
	text = strings.TrimSuffix(text, ".")
	if strings.Contains(text, "/") {
		return e, kube.Errorf("it is a URL or a range").WithFix("write a host or an IP address")
	}
	if host, digits, err := net.SplitHostPort(text); err == nil {
		port, err := strconv.ParseUint(digits, 10, 16)
		if err != nil || port == 0 {
			return e, kube.Errorf("its port is not valid").WithFix("write a number from 1 to 65535")
		}
		text, e.port = strings.TrimSuffix(host, "."), int32(port)
	}
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		e.address = addr.Unmap().String()
		return e, nil
	}
	var valid bool
	e.host, valid = resolve.Host(text)
	if !valid {
		return e, kube.Errorf("it is neither a host name nor an IP address").
			WithFix("write it as in db.example.com, 10.8.0.5:5433 or [fd00::5]:5433")
	}
	return e, nil
}
