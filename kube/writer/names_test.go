package writer

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// Released names must never change. The hashes are those of sha256sum.
func TestGeneratedNamesAreStable(t *testing.T) {
	for _, test := range [][2]string{
		{meta.FitName(strings.Repeat("a", 63)), strings.Repeat("a", 63)},
		{meta.FitName(strings.Repeat("a", 64)), strings.Repeat("a", 52) + "-ffe054fe7a"},
		{
			sliceName("web-east", meta.DesiredSlice{ID: "east/shop/web-x", AddressType: discoveryv1.AddressTypeIPv4}),
			"web-east-493bd50af8",
		},
	} {
		if test[0] != test[1] {
			t.Errorf("got %s, want %s", test[0], test[1])
		}
	}
}

func TestOriginSurvivesItsMarks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := cache.NewObjectName(rapid.SampledFrom([]string{"", "shop"}).Draw(t, "namespace"),
			rapid.StringN(1, -1, -1).Draw(t, "name"))
		p := &reconciliation{
			Writer: &Writer{},
			origin: meta.Origin{Producer: meta.Producer{Controller: "mirror", Source: "east"}, Key: key},
		}
		if got, ok := meta.OriginOf(p.mergeService(nil, meta.DesiredService{Service: &corev1.Service{}})); !ok ||
			got != p.origin {
			t.Fatalf("got %#v", got)
		}
	})
}
