package address

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// podSlice takes entries such as "10.244.1.5@a".
func podSlice(pods ...string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{}
	for _, pod := range pods {
		address, node, _ := strings.Cut(pod, "@")
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address}, NodeName: &node})
	}
	return slice
}

var twoNodes = map[string]PodNetwork{
	"a": {Ranges: []string{"10.244.1.0/24"}, NodeAddresses: []string{"10.0.0.1"}},
	"b": {Ranges: []string{"10.244.2.0/24"}, NodeAddresses: []string{"10.0.0.2"}},
}

func TestWhatProvesThatAnAddressIsLocal(t *testing.T) {
	for _, test := range []struct {
		name    string
		pods    []string
		address string
		want    LocalUse
	}{
		{"a range without Pods", nil, "10.244.1.9", ""},
		{"a Pod", []string{"10.244.1.5@a"}, "10.244.1.5", UsedByPod},
		{"its node's range", []string{"10.244.1.5@a"}, "10.244.1.9", UsedAsPodRange},
		{"another node's range", []string{"10.244.1.5@a"}, "10.244.2.9", UsedAsPodRange},
		{"no node's range", []string{"10.244.1.5@a"}, "10.244.3.9", ""},
		{"a plugin with its own pool", []string{"192.168.0.5@a"}, "10.244.1.9", ""},
		{"a Pod of that pool", []string{"192.168.0.5@a"}, "192.168.0.5", UsedByPod},
		{"one in its range by chance", []string{"10.244.1.5@a", "10.244.1.70@b"}, "10.244.2.9", ""},
		{"beside Pods on the host's network", []string{"10.244.1.5@a", "10.0.0.1@a"}, "10.244.1.9", UsedAsPodRange},
		{"a Pod on the host's network", []string{"10.0.0.1@a"}, "10.0.0.1", UsedByPodOrNode},
		{"a Pod on an unknown node", []string{"10.244.7.1@c"}, "10.244.7.1", UsedByPodOrNode},
	} {
		nodesFirst, podsFirst := NewLocal(), NewLocal()
		nodesFirst.SetNodes(twoNodes, true)
		nodesFirst.ReplaceSlice(nil, podSlice(test.pods...))
		podsFirst.ReplaceSlice(nil, podSlice(test.pods...))
		podsFirst.SetNodes(twoNodes, true)
		for _, local := range []*Local{nodesFirst, podsFirst} {
			if got := local.UseOf(test.address); got != test.want {
				t.Errorf("%s: %q, want %q", test.name, got, test.want)
			}
			local.ReplaceSlice(podSlice(test.pods...), nil)
			if got := local.UseOf(test.address); got != "" {
				t.Errorf("%s: %q after the Pods have gone", test.name, got)
			}
		}
	}
}

func TestOnlyANewAddressIsNews(t *testing.T) {
	local, first, second := NewLocal(), podSlice("10.244.1.5@a"), podSlice("10.244.1.5@a", "10.244.7.1@c")
	local.SetNodes(twoNodes, true)
	local.ReplaceSlice(nil, first)
	local.TakeNews()
	local.ReplaceSlice(first, second)
	local.ReplaceService(nil, &corev1.Service{Spec: corev1.ServiceSpec{ClusterIPs: []string{"10.96.0.7"}}})
	news := local.TakeNews()
	if news.Ranges || news.Addresses.Len() != 2 || !news.Addresses.HasAll("10.244.7.1", "10.96.0.7") ||
		len(local.TakeUnknownNodes()) != 1 || local.UseOf("10.96.0.7") != UsedAsClusterIP {
		t.Errorf("the news are %+v", news)
	}
}
