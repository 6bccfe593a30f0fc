package writer

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

func TestLosingAPortTakesTrafficAway(t *testing.T) {
	objects := func(ports string) (*corev1.Service, *discoveryv1.EndpointSlice) {
		svc := &corev1.Service{}
		slice := &discoveryv1.EndpointSlice{Endpoints: []discoveryv1.Endpoint{{Addresses: []string{"10.0.0.1"}}}}
		for port := range strings.FieldsSeq(ports) {
			name, protocol, _ := strings.Cut(port, "/")
			svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{
				Name: name, Protocol: corev1.Protocol(protocol), Port: 53,
			})
			slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{
				Name: &name, Protocol: new(corev1.Protocol(protocol)),
			})
		}
		return svc, slice
	}
	for _, test := range []struct {
		from, to string
		loses    bool
	}{
		{"a/TCP", "a/TCP", false},
		{"a/TCP", "b/UDP a/TCP", false},
		{"a/TCP b/UDP", "a/TCP", true},
		{"a/TCP", "b/TCP", true},
		{"a/TCP", "a/UDP", true},
	} {
		svc, slice := objects(test.from)
		nextSvc, nextSlice := objects(test.to)
		if ofService, ofSlice := losesTraffic(svc, nextSvc), losesEndpoints(slice,
			nextSlice); ofService != test.loses || ofSlice != test.loses {
			t.Errorf("%+v: got %t for the Service and %t for the slice", test, ofService, ofSlice)
		}
	}
}

func TestLosingAFamilyTakesTrafficAway(t *testing.T) {
	single := &corev1.Service{Spec: corev1.ServiceSpec{ClusterIPs: []string{"10.0.0.1"}}}
	dual := &corev1.Service{Spec: corev1.ServiceSpec{ClusterIPs: []string{"10.0.0.1", "fd00::1"}}}
	if !losesTraffic(dual, single) || losesTraffic(single, dual) {
		t.Error("only the change from two ClusterIPs to one should lose traffic")
	}
}
