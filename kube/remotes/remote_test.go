package remotes

import (
	"net/netip"
	"reflect"
	"testing"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// An option that Equal overlooks would be accepted in an edit, and never applied.
func TestEqualSeesEveryOption(t *testing.T) {
	all := reflect.ValueOf(Options{
		Addresses:        NodePort,
		NodeAddress:      "ExternalIP",
		AllowedCIDRs:     []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")},
		SharedCIDRs:      []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")},
		Trust:            EndpointsOnly,
		ImportNamespaces: meta.Globs{Exclude: []string{"a"}},
		MirrorPrefix:     "a",
		ClusterDomain:    "a",
	})
	for i := range all.NumField() {
		var one Options
		reflect.ValueOf(&one).Elem().Field(i).Set(all.Field(i))
		if one.Equal(Options{}) {
			t.Errorf("Equal, or this test, lacks %s", all.Type().Field(i).Name)
		}
	}
}
