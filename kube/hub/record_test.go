package hub

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/cache"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/kube/meta"
)

func service(edit func(*corev1.Service)) Record {
	svc := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeClusterIP, Ports: []corev1.ServicePort{{Name: "http", Port: 80, Protocol: "TCP"}},
		},
	}
	edit(svc)
	return Record{Version: Version, Service: svc}
}

func slice(edit func(*discoveryv1.EndpointSlice)) Record {
	s := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "web-1", Labels: map[string]string{discoveryv1.LabelServiceName: "web"},
		},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Protocol: new(corev1.ProtocolTCP)}},
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{"10.1.0.1"}}},
	}
	edit(s)
	return Record{Version: Version, Slice: s}
}

func TestDecodeRefusesWhatAnAPIServerWould(t *testing.T) {
	type (
		svc = corev1.Service
		eps = discoveryv1.EndpointSlice
	)
	addPort := func(name string, number int32) func(*svc) {
		return func(s *svc) {
			s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Name: name, Port: number, Protocol: "TCP"})
		}
	}
	for _, test := range []struct {
		record Record
		// field is "" for a valid record.
		field string
	}{
		{service(func(*svc) {}), ""},
		{service(addPort("admin", 81)), ""},
		{service(func(s *svc) { s.Spec.Ports, s.Spec.ClusterIP = nil, corev1.ClusterIPNone }), ""},
		{service(func(s *svc) { s.Spec.Type, s.Spec.ExternalName = "ExternalName", "db.example." }), ""},
		{service(func(s *svc) { s.Spec.Type, s.Spec.ExternalName = "ExternalName", "no name" }), "externalName"},
		{service(func(s *svc) { s.Spec.Type = "Other" }), "type"},
		{service(func(s *svc) { s.Spec.Ports = nil }), "ports"},
		{service(addPort("http", 81)), "ports.name"},
		{service(addPort("", 81)), "ports.name"},
		{service(addPort("admin", 80)), "ports.port"},
		{service(addPort("admin", 65536)), "ports.port"},
		{service(func(s *svc) { s.Spec.Ports[0].Protocol = "" }), "ports.protocol"},
		{service(func(s *svc) { s.Spec.Ports[0].AppProtocol = new("a b") }), "ports.appProtocol"},
		{service(func(s *svc) { s.Spec.Ports[0].NodePort = -1 }), "ports.nodePort"},
		{service(func(s *svc) { s.Spec.IPFamilies = []corev1.IPFamily{"IPv4", "IPv4"} }), "ipFamilies"},
		{service(func(s *svc) { s.Spec.SessionAffinity = "ClientIP" }), "sessionAffinityConfig"},
		{service(func(s *svc) { s.Labels = map[string]string{"a": "b c"} }), "metadata"},
		{service(func(s *svc) { s.Namespace = "../kube-system" }), "metadata"},
		{service(func(s *svc) {
			s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "a b"}}
		}), "loadBalancer.ingress"},

		{slice(func(*eps) {}), ""},
		{slice(func(s *eps) { s.Labels = nil }), "metadata"},
		{slice(func(s *eps) { s.AddressType = "IPv5" }), "addressType"},
		{slice(func(s *eps) { s.Ports[0].Name = nil }), "ports.name"},
		{slice(func(s *eps) { s.Endpoints[0].Addresses = nil }), "endpoints.addresses"},
		{slice(func(s *eps) { s.Endpoints[0].Hostname = new("a.b") }), "endpoints.hostname"},
		{slice(func(s *eps) { s.Endpoints = make([]discoveryv1.Endpoint, meta.MaxSliceEndpoints+1) }), "endpoints"},

		{Record{Version: Version, Drain: &Drain{Cluster: "east", Namespace: "shop"}}, ""},
		{Record{Version: Version, Drain: &Drain{Cluster: "east", Name: "web"}}, "namespace"},
	} {
		stored := Encode("ns", test.record)
		decoded, err := Decode(stored)
		if test.field == "" {
			if diff := cmp.Diff(test.record, decoded); err != nil || diff != "" {
				t.Errorf("%s: %v\n%s", TextOf(stored), err, diff)
			}
		} else if err == nil || !strings.Contains(err.Error(), "field "+test.field+" is") {
			t.Errorf("%.300s: the error is %v, want one about %s", TextOf(stored), err, test.field)
		}
	}
}

func TestDecodeRefusesWhatIsNoRecord(t *testing.T) {
	valid := TextOf(Encode("ns", service(func(*corev1.Service) {})))
	for text, want := range map[string]string{
		"":                                     "not the JSON",
		"null":                                 "no format version",
		`{"version":1}`:                        "what its name says",
		`{"version":1,"service":3}`:            "not the JSON",
		`{"version":2,"service":3}`:            "upgrade this daemon",
		`{"mark":{},` + valid[1:]:              "several things",
		strings.ReplaceAll(valid, "web", "db"): "what its name says",
		valid + strings.Repeat(" ", MaxRecordSize): "the limit is",
	} {
		stored := Encode("ns", service(func(*corev1.Service) {}))
		stored.Template.Spec.Containers[0].Args[0] = text
		if _, err := Decode(stored); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: the error is %v, want %q", text, err, want)
		}
	}
	if _, err := Decode(&corev1.PodTemplate{}); err == nil || errors.As(err, &VersionError{}) {
		t.Errorf("an empty object gives %v", err)
	}
}

func TestTheLargestSliceFits(t *testing.T) {
	label := strings.Repeat("a", validation.DNS1123LabelMaxLength)
	name := strings.Repeat(label+".", 4)[:validation.DNS1123SubdomainMaxLength]
	record := slice(func(s *discoveryv1.EndpointSlice) {
		s.Endpoints = nil
		for range meta.MaxSliceEndpoints {
			s.Endpoints = append(s.Endpoints, discoveryv1.Endpoint{
				Addresses: []string{"2001:0db8:1111:2222:3333:4444:5555:6666"}, Conditions: meta.ServingConditions(),
				Hostname: &label, Zone: &label, NodeName: &name,
				TargetRef: &corev1.ObjectReference{Kind: "Pod", Name: name},
			})
		}
	})
	if _, err := Decode(Encode("ns", record)); err != nil {
		t.Error(err)
	}
}

func TestNamesAreValidAndLeadBackToTheirService(t *testing.T) {
	label := rapid.StringMatching(`[a-z]([-a-z0-9]{0,61}[a-z0-9])?`)
	rapid.Check(t, func(t *rapid.T) {
		key := cache.NewObjectName(label.Draw(t, "namespace"), label.Draw(t, "name"))
		for want, name := range map[Kind]string{
			KindService: ServiceName(key), KindExport: ExportName(key),
			KindSlice: SliceName(key, rapid.String().Draw(t, "slice")),
		} {
			kind, service := ParseName(name)
			if kind != want || service != key || len(validation.IsDNS1123Subdomain(name)) > 0 {
				t.Fatalf("%s is not valid, or is read as the %s of %s", name, kind, service)
			}
		}
	})
}

func TestAnInterestSelectsItsRecords(t *testing.T) {
	names := map[string]string{
		"shop":   ServiceName(cache.NewObjectName("shop", "web")),
		"other":  ServiceName(cache.NewObjectName("other", "web")),
		"marker": ServiceName(meta.ClusterDrainMarker), "mark": MarkName,
		"node": NodeName("a"), "drain": "drain.east.other",
	}
	for _, test := range []struct {
		interest Interest
		want     string
	}{
		{Interest{}, "drain mark marker other shop"},
		{Interest{Nodes: true}, "drain mark marker node other shop"},
		{Interest{Namespaces: []string{}}, "drain mark marker"},
		{Interest{Namespaces: []string{"shop"}, Nodes: true}, "drain mark marker node shop"},
	} {
		var got []string
		for _, what := range slices.Sorted(maps.Keys(names)) {
			if test.interest.covers(names[what]) {
				got = append(got, what)
			}
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%+v selects %v, want %s", test.interest, got, test.want)
		}
	}
}
