package expose

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/svcbridge/svcbridge/controller/expose/definition"
)

// portsFor returns the ports that can carry a protocol.
func portsFor(p definition.Protocol, ports []corev1.ServicePort) []corev1.ServicePort {
	return slices.DeleteFunc(slices.Clone(ports), func(port corev1.ServicePort) bool {
		return port.Protocol != p.Transport()
	})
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
