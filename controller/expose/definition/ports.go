package definition

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/kube"
)

// ParsePorts reads a list such as "80:8080, 443:web, 9090".
func ParsePorts(text string) (ports []int32, targetPorts PortMap, _ error) {
	for item := range strings.SplitSeq(text, ",") {
		left, right, mapped := strings.Cut(item, ":")
		Number, err := strconv.ParseInt(strings.TrimSpace(left), 10, 32)
		if err != nil {
			return nil, PortMap{}, kube.Errorf("%.80q is not a port", strings.TrimSpace(item)).
				WithFix("write 80, 80:8080 or 80:web, with commas between several")
		}
		ports = append(ports, int32(Number))
		if mapped {
			to := intstr.Parse(strings.TrimSpace(right))
			if err := checkPort(to); err != nil {
				return nil, PortMap{}, err
			}
			targetPorts.Set(int32(Number), to)
		}
	}
	return ports, targetPorts, checkPorts(ports)
}

func checkPorts(ports []int32) error {
	if len(ports) == 0 {
		return kube.Errorf("there is no port").
			WithFix("give at least one")
	}
	seen := sets.New[int32]()
	for _, port := range ports {
		if err := checkPort(intstr.FromInt32(port)); err != nil {
			return err
		}
		if seen.Has(port) {
			return kube.Errorf("the port %d is repeated", port).
				WithFix("give each once")
		}
		seen.Insert(port)
	}
	return nil
}

// checkPort applies the rules for the name of a Service's port, which allow longer names than
// those for a container's.
func checkPort(port intstr.IntOrString) error {
	valid := len(validation.IsValidPortNum(int(port.IntVal))) == 0
	if port.Type == intstr.String {
		valid = len(validation.IsDNS1123Label(port.StrVal)) == 0 && strings.Trim(port.StrVal, "0123456789") != ""
	}
	if !valid {
		return kube.Errorf("%.80q is not a port", port.String()).
			WithFix("use a number from 1 to 65535 or, after the colon, a port's name")
	}
	return nil
}

// ServicePorts returns the ports of a Service for the definition.
func (d Definition) ServicePorts(targetPorts PortMap) []corev1.ServicePort {
	ports := make([]corev1.ServicePort, len(d.Ports))
	for i, port := range d.Ports {
		ports[i] = corev1.ServicePort{
			Name: portName(port), Port: port, TargetPort: targetPorts.Lookup(port),
			Protocol: d.Protocol.Transport(), AppProtocol: new(appProtocols[d.Protocol]),
		}
	}
	return ports
}

// portName is the name of a port in a generated Service and in its slices.
func portName(port int32) string { return fmt.Sprint("port-", port) }
