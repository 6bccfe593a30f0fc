package explain

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/test/lab"
)

func TestSelectorMiss(t *testing.T) {
	const export = "svcbridge.io/export=true"
	known := []string{"svcbridge.io/export", "svcbridge.io/expose", "svcbridge.io/export-to", "team"}
	for _, test := range []struct{ selector, labels, want string }{
		{export, "svcbridge.io/export=yes", `is "yes"`},
		{export, "svcbridge.io/Export=true", `"svcbridge.io/Export"`},
		{export, "svcbridge.io/exprot=true", `"svcbridge.io/exprot"`},
		{export, "svcbrige.io/export=true", `"svcbrige.io/export"`},
		{export, "svcbridge/export=true", `"svcbridge/export"`},
		{export, "svcbridge.io/exposed=true", ""},
		{export, "svcbridge.io/export-to=west", ""},
		{export, "mirror.linkerd.io/exported=true,export=true", ""},
		{"team=shop", "teams=shop,tier=shop", ""},
		{"team=shop,tier!=test", "team=shop,tier=test", "remove that label"},
		{"team=shop,tier!=test", "tier=test", ""},
		{"tier!=test", "tier=test", "remove that label"},
	} {
		object := candidate{
			kind:       "Service",
			ObjectMeta: metav1.ObjectMeta{Labels: lab.Must(labels.ConvertSelectorToLabelsMap(test.labels))(t)},
		}
		got := selectorMiss(object, lab.Must(labels.Parse(test.selector))(t), known)
		if (got == nil) != (test.want == "") || got != nil && !strings.Contains(got.Error(), test.want) {
			t.Errorf("%s on %s: got %q, want %q", test.selector, test.labels, got, test.want)
		}
	}
}

func TestAnAnnotationInAPodTemplate(t *testing.T) {
	const key = "svcbridge.io/expose"
	object := candidate{kind: "Deployment", template: metav1.ObjectMeta{Annotations: map[string]string{key: "http"}}}
	if got := nearMiss(object, key, annotation, []string{key}); got == nil ||
		!strings.HasSuffix(got.Error(),
			"Pod template, where it has no effect; move it to the Deployment's own annotations") {
		t.Errorf("got %q", got)
	}
}
