package remotes

import (
	"strings"
	"testing"

	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/kube/meta"
)

func TestInterestCoversEveryMembersOptions(t *testing.T) {
	importing := func(globs ...string) (options Options) {
		options.ImportNamespaces = meta.Globs{}
		for _, glob := range globs {
			if err := options.ImportNamespaces.Add(glob); err != nil {
				t.Fatal(err)
			}
		}
		return options
	}
	for name, test := range map[string]struct {
		defaults  Options
		east      Spec
		namespace string
		want      hub.Interest
	}{
		"all by default": {},
		"whole names": {
			defaults: importing("shop"), east: Spec{Options: importing("db", "shop")},
			want: hub.Interest{Namespaces: []string{"db", "shop"}},
		},
		"one glob":          {defaults: importing("shop"), east: Spec{Options: importing("team-*")}},
		"only an exclusion": {defaults: importing("!private"), east: Spec{Options: importing("shop")}},
		"a member with all": {defaults: importing("shop")},
		"nothing is imported": {
			defaults: importing("!*"), east: Spec{Options: importing("!*")}, want: hub.Interest{Namespaces: []string{}},
		},
		"a link doesn't count": {
			defaults: importing("shop"), east: Spec{Kubeconfig: "east", Options: Options{Addresses: NodePort}},
			want: hub.Interest{Namespaces: []string{"shop"}},
		},
		"confined, with node ports": {
			east: Spec{Options: Options{Addresses: External}}, namespace: "own",
			want: hub.Interest{Namespaces: []string{"own"}, Nodes: true},
		},
	} {
		specs := Specs{Defaults: test.defaults, ByName: map[string]Spec{"east": test.east}}
		if got := specs.interest(test.namespace); !got.Equal(test.want) {
			t.Errorf("%s: the interest is %#v, want %#v", name, got, test.want)
		}
	}
}

func TestMemberName(t *testing.T) {
	for _, test := range []struct{ self, namespace, want, wantErr string }{
		{self: "east", want: "east"},
		{self: "east", namespace: "default", want: "east"},
		{namespace: "svcbridge-hub-east", want: "east"},
		{self: "east", namespace: "svcbridge-hub-east", want: "east"},
		{self: "west", namespace: "svcbridge-hub-east", wantErr: "that of the member east"},
		{namespace: "svcbridge-hub", wantErr: "--cluster-name"},
		{self: strings.Repeat("a", 50), wantErr: "at most 49"},
	} {
		got, err := MemberName(test.self, &Connection{Namespace: test.namespace})
		if test.wantErr == "" && (err != nil || got != test.want) ||
			test.wantErr != "" && (err == nil || !strings.Contains(err.Error(), test.wantErr)) {
			t.Errorf("%+v: got %q and %v", test, got, err)
		}
	}
}
