package writer

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/kube/meta"
)

func TestInvalidAddressesDoNotFailTheirSlice(t *testing.T) {
	for _, test := range []struct {
		family        discoveryv1.AddressType
		given, want   string
		wantInMessage string
	}{
		{discoveryv1.AddressTypeIPv4, "10.0.0.2 10.0.0.1", "10.0.0.1 10.0.0.2", ""},
		{discoveryv1.AddressTypeIPv4, "127.0.0.1 10.0.0.1 0.0.0.0 169.254.1.1 224.0.0.1 db fd00::1", "10.0.0.1", "and 3 more"},
		{discoveryv1.AddressTypeIPv4, "::ffff:10.0.0.1 010.0.0.2", "10.0.0.1", "010.0.0.2"},
		{discoveryv1.AddressTypeIPv6, "FD00:0::1 ::1 fe80::1 fd00::2%eth0", "fd00::1", "::1, fd00::2%eth0, fe80::1"},
	} {
		slice := meta.DesiredSlice{AddressType: test.family}
		for address := range strings.FieldsSeq(test.given) {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address}})
		}
		p := &reconciliation{}
		var got []string
		for _, e := range p.usableSlices(&corev1.Service{}, []meta.DesiredSlice{slice})[0].Endpoints {
			got = append(got, e.Addresses...)
		}
		reported := slices.ContainsFunc(p.result.Problems, func(p meta.Problem) bool { return strings.Contains(p.Message, test.wantInMessage) })
		if strings.Join(got, " ") != test.want || reported != (test.wantInMessage != "") {
			t.Errorf("%s: got %v and %v", test.given, got, p.result.Problems)
		}
	}
}

func TestLosingAPortTakesTrafficAway(t *testing.T) {
	objects := func(ports string) (*corev1.Service, *discoveryv1.EndpointSlice) {
		svc := &corev1.Service{}
		slice := &discoveryv1.EndpointSlice{Endpoints: []discoveryv1.Endpoint{{Addresses: []string{"10.0.0.1"}}}}
		for port := range strings.FieldsSeq(ports) {
			name, protocol, _ := strings.Cut(port, "/")
			svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Name: name, Protocol: corev1.Protocol(protocol), Port: 53})
			slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &name, Protocol: new(corev1.Protocol(protocol))})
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
		if ofService, ofSlice := losesTraffic(svc, nextSvc), losesEndpoints(slice, nextSlice); ofService != test.loses || ofSlice != test.loses {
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
