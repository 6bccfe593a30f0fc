package plan

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhatCrosses(t *testing.T) {
	for _, test := range []struct{ importer, namespaces, exportTo, want string }{
		{"west", "", "north, we*", "imported"},
		{"west", "", "\uFEFFNorth,\r\n WE?T,", "imported"},
		{"west", "", "north", "skipped"},
		{"west", "", "!north", "imported"},
		{"west", "", "*, !west", "skipped"},
		{"west", "", "!*", "skipped"},
		{"", "", "*", "imported"},
		{"", "", "w*", "skipped"},
		{"", "", "*,!north", "skipped"},
		{"west", "", " ", "invalid"},
		{"west", "", "[west]", "invalid"},
		{"west", "sh*", "*", "imported"},
		{"west", "!private", "*", "imported"},
		{"west", "* !shop", "*", "skipped"},
		{"west", "billing", "[west]", "skipped"},
	} {
		rules := ImportRules{Importer: test.importer}
		for glob := range strings.FieldsSeq(test.namespaces) {
			if err := rules.Namespaces.Add(glob); err != nil {
				t.Fatal(err)
			}
		}
		got := "imported"
		if reason, err := rules.Skips(&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Annotations: map[string]string{AnnotationExportTo: test.exportTo},
			},
		}); err != nil {
			got = "invalid"
		} else if reason != "" {
			got = "skipped"
		}
		if got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
