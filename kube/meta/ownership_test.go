package meta

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

func TestOptedIn(t *testing.T) {
	for _, test := range []struct {
		selector, madeBy string
		want             bool
	}{
		{"team=shop", "", true},
		{"team=other", "", false},
		{"team=shop", "expose", true},
		{"team=shop", "mirror", false},
		{"team=shop", "surrogate", false},
		{"", "surrogate", false},
		{"team=shop,!svcbridge.io/private", "surrogate", false},
		{"svcbridge.io/export=true", "surrogate", true},
		{"svcbridge.io/export=true", "clusterset", false},
		{"team=shop,svcbridge.io/controller=surrogate", "surrogate", true},
	} {
		selector, err := labels.Parse(test.selector)
		if err != nil {
			t.Fatal(err)
		}
		set := labels.Set{"team": "shop", LabelExport: "true"}
		if test.madeBy != "" {
			set[LabelController] = test.madeBy
		}
		if got := (Copiers{Importers: []string{"mirror", "clusterset"}, Inheritors: []string{"surrogate"}}).OptedIn(
			selector).Matches(set); got != test.want {
			t.Errorf("%q takes a Service made by %q: %t, want %t", test.selector, test.madeBy, got, test.want)
		}
	}
}
