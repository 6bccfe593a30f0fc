package consulexport

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// portChoice is the port that a Service is registered with. It has at most one of its fields.
type portChoice struct {
	// port is one of the Service's.
	port *corev1.ServicePort
	// number is used as it is. It is 0 for a Service without ports, whose clients need only addresses.
	number int
	// invalid is true if the annotation names no port.
	invalid bool
}

// choosePort returns the port that a Service's annotation names, or else its first.
func choosePort(svc *corev1.Service, r *remarks) portChoice {
	text := strings.TrimSpace(svc.Annotations[annotationPort])
	// consul-k8s detects the base, so 010 is 8.
	number, err := strconv.ParseInt(text, 0, 0)
	named := slices.IndexFunc(svc.Spec.Ports, func(port corev1.ServicePort) bool {
		return strings.EqualFold(port.Name, text)
	})
	switch {
	case text == "" && len(svc.Spec.Ports) == 0:
		return portChoice{}
	case text == "":
		return portChoice{port: &svc.Spec.Ports[0]}
	case err == nil && len(validation.IsValidPortNum(int(number))) == 0:
		return portChoice{number: int(number)}
	case named >= 0:
		return portChoice{port: &svc.Spec.Ports[named]}
	}
	r.problem(svc,
		meta.Invalidf("the annotation %s is %.80q, so the Service gets no new port in Consul", annotationPort, text).
			WithFix("write the name of one of the Service's ports, or a number from 1 to 65535"))
	return portChoice{invalid: true}
}

// onService returns the number for a load balancer or an external IP.
func (c portChoice) onService() int {
	if c.port == nil {
		return c.number
	}
	return int(c.port.Port)
}

func (c portChoice) onNodes() int {
	if c.port == nil {
		return c.number
	}
	return int(c.port.NodePort)
}

// onPods returns the number that the endpoints of a slice have for the port. Only the name ties a
// slice's port to the Service's, since Kubernetes orders a slice's ports in its own way.
func (c portChoice) onPods(slice *discoveryv1.EndpointSlice) (number int, served bool) {
	if c.port == nil {
		return c.number, true
	}
	for _, port := range slice.Ports {
		if ptr.Deref(port.Name, "") == c.port.Name && port.Port != nil {
			return int(*port.Port), true
		}
	}
	return 0, false
}

// withRegisteredPort gives a Service's instances the port that it has in Consul, for as long as its
// annotation is invalid. It returns none if the Service is not registered.
func withRegisteredPort(instances []instance, registered map[string]instance) []instance {
	first := slices.IndexFunc(instances, isAmong(registered))
	if first < 0 {
		return nil
	}
	for n, i := range instances {
		stored, found := registered[i.ID]
		if !found {
			stored = registered[instances[first].ID]
		}
		instances[n].Port = stored.Port
	}
	return instances
}
