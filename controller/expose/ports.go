package expose

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
)

// parsePorts reads a list such as "80:8080, 443:web, 9090".
func parsePorts(text string) (ports []int32, leads portMap, _ error) {
	for item := range strings.SplitSeq(text, ",") {
		left, right, mapped := strings.Cut(item, ":")
		number, err := strconv.ParseInt(strings.TrimSpace(left), 10, 32)
		if err != nil {
			return nil, portMap{}, fmt.Errorf("%.80q is not a port; write 80, 80:8080 or 80:web, with commas between several", strings.TrimSpace(item))
		}
		ports = append(ports, int32(number))
		if mapped {
			to := intstr.Parse(strings.TrimSpace(right))
			if err := checkPort(to); err != nil {
				return nil, portMap{}, err
			}
			leads.set(int32(number), to)
		}
	}
	return ports, leads, checkPorts(ports)
}

func checkPorts(ports []int32) error {
	if len(ports) == 0 {
		return errors.New("there is no port; give at least one")
	}
	seen := sets.New[int32]()
	for _, port := range ports {
		if err := checkPort(intstr.FromInt32(port)); err != nil {
			return err
		}
		if seen.Has(port) {
			return fmt.Errorf("the port %d is repeated; give each once", port)
		}
		seen.Insert(port)
	}
	return nil
}

// checkPort allows any name that a Service's port can have, which is more than
// a container's can.
func checkPort(port intstr.IntOrString) error {
	valid := len(validation.IsValidPortNum(int(port.IntVal))) == 0
	if port.Type == intstr.String {
		valid = len(validation.IsDNS1123Label(port.StrVal)) == 0 && strings.Trim(port.StrVal, "0123456789") != ""
	}
	if !valid {
		return fmt.Errorf("%.80q is not a port; use a number from 1 to 65535 or, after the colon, a port's name", port.String())
	}
	return nil
}

// portsFor returns the ports that can carry a protocol.
func portsFor(p protocol, ports []corev1.ServicePort) []corev1.ServicePort {
	return slices.DeleteFunc(slices.Clone(ports), func(port corev1.ServicePort) bool { return port.Protocol != p.transport() })
}

// findPort returns the port that has a number or a name, or nil.
func findPort(ports []corev1.ServicePort, id intstr.IntOrString) *corev1.ServicePort {
	for i, port := range ports {
		if id == intstr.FromInt32(port.Port) || id == intstr.FromString(port.Name) {
			return &ports[i]
		}
	}
	return nil
}

// numbersOf returns each port number once, as containers may repeat one.
func numbersOf(ports []corev1.ServicePort) []int32 {
	var numbers []int32
	for _, port := range ports {
		if !slices.Contains(numbers, port.Port) {
			numbers = append(numbers, port.Port)
		}
	}
	return numbers
}

// portName is the name of a port in a generated Service and in its slices.
func portName(port int32) string { return fmt.Sprint("port-", port) }
