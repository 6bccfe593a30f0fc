package lab

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// TargetPort is where a default [Service], a [Pod] and a [Network]'s servers
// take their traffic.
const TargetPort = 8080

// A ServiceEdit changes a Service that is being built or updated.
type ServiceEdit = func(*corev1.Service)

// Service builds a selectorless ClusterIP Service with one port: "http", from
// 80 to [TargetPort].
func Service(namespace, name string, edits ...ServiceEdit) *corev1.Service {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	WithPorts(TCP("http", 80, TargetPort))(service)
	for _, edit := range edits {
		edit(service)
	}
	return service
}

// WithLabel sets a label.
func WithLabel(key, value string) ServiceEdit {
	return func(s *corev1.Service) { metav1.SetMetaDataLabel(&s.ObjectMeta, key, value) }
}

// WithoutLabel removes a label.
func WithoutLabel(key string) ServiceEdit {
	return func(s *corev1.Service) { delete(s.Labels, key) }
}

// WithAnnotation sets an annotation.
func WithAnnotation(key, value string) ServiceEdit {
	return func(s *corev1.Service) { metav1.SetMetaDataAnnotation(&s.ObjectMeta, key, value) }
}

// WithSelector selects the Pods that have a label.
func WithSelector(key, value string) ServiceEdit {
	return func(s *corev1.Service) { s.Spec.Selector = map[string]string{key: value} }
}

// WithPorts replaces the ports.
func WithPorts(ports ...corev1.ServicePort) ServiceEdit {
	return func(s *corev1.Service) { s.Spec.Ports = ports }
}

// Headless is the edit that asks for no ClusterIP.
func Headless(s *corev1.Service) { s.Spec.ClusterIP = corev1.ClusterIPNone }

// DualStack is the edit that asks for both address families.
func DualStack(s *corev1.Service) {
	s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
}

// TCP builds a Service's port.
func TCP(name string, port, target int32) corev1.ServicePort {
	return corev1.ServicePort{
		Name: name, Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromInt32(target),
	}
}

// UDP builds a Service's port.
func UDP(name string, port, target int32) corev1.ServicePort {
	udp := TCP(name, port, target)
	udp.Protocol = corev1.ProtocolUDP
	return udp
}

// Slice builds a hand-written slice of ready endpoints, with the Service's
// target ports. The first address sets the family, and "web-0=10.1.0.1" gives
// an endpoint a hostname.
func Slice(service *corev1.Service, name string, addresses ...string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace, Name: name,
			Labels: map[string]string{discoveryv1.LabelServiceName: service.Name},
		},
		AddressType: discoveryv1.AddressTypeIPv4,
	}
	if len(addresses) > 0 && strings.Contains(addresses[0], ":") {
		slice.AddressType = discoveryv1.AddressTypeIPv6
	}
	for _, port := range service.Spec.Ports {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{
			Name: &port.Name, Protocol: new(cmp.Or(port.Protocol, corev1.ProtocolTCP)),
			Port: new(cmp.Or(port.TargetPort.IntVal, port.Port)), AppProtocol: port.AppProtocol,
		})
	}
	for _, address := range addresses {
		endpoint := discoveryv1.Endpoint{
			Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)},
		}
		if hostname, ip, named := strings.Cut(address, "="); named {
			endpoint.Hostname, endpoint.Addresses = &hostname, []string{ip}
		}
		slice.Endpoints = append(slice.Endpoints, endpoint)
	}
	return slice
}

// A Pod is one that seems to run. Its container has the port "http" at
// [TargetPort].
type Pod struct {
	Namespace, Name     string
	IP                  string
	SecondIP            string // of the other family, if any
	Labels              map[string]string
	Hostname, Subdomain string
	NotReady            bool
}

// podNode is the Node of every [Pod]. It has no address, so nothing dials it.
const podNode = "lab"

func (p Pod) object() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, Labels: p.Labels},
		Spec: corev1.PodSpec{
			NodeName: podNode, Hostname: p.Hostname, Subdomain: p.Subdomain,
			// No kubelet would finish a graceful deletion.
			TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []corev1.Container{{
				Name: "app", Image: "app.invalid/app",
				Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: TargetPort}},
			}},
		},
	}
}

func (p Pod) status() corev1.PodStatus {
	status := corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: p.IP, PodIPs: []corev1.PodIP{{IP: p.IP}}, Conditions: readiness(!p.NotReady),
	}
	if p.SecondIP != "" {
		status.PodIPs = append(status.PodIPs, corev1.PodIP{IP: p.SecondIP})
	}
	return status
}

func readiness(ready bool) []corev1.PodCondition {
	status := corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
	}
	return []corev1.PodCondition{{Type: corev1.PodReady, Status: status}}
}
