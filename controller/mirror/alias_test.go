package mirror

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/plan"
)

func TestAliases(t *testing.T) {
	const (
		declared = "--mirror-remote-domain=east=East.Example."
		local    = "--mirror-cluster-domain=west.example"
		none     = "gone TargetNotMirrored"
	)
	for _, test := range []struct{ host, flags, want, note string }{
		{host: "example.com", want: "example.com"},
		{host: "pg.shop", want: "pg.shop"},
		{host: "pg.shop.svc.cluster.local", want: "pg-east.shop.svc.cluster.local"},
		{host: "pg.shop.svc.cluster.local.", want: "pg-east.shop.svc.cluster.local."},
		{host: "pg.shop.svc", want: "pg-east.shop.svc.cluster.local"},
		{host: "pg-0.pg.shop.svc.cluster.local", want: "pg-0.pg-east.shop.svc.cluster.local"},
		{host: "pg-0.pg.svc.svc.cluster.local", want: "pg-0.pg-east.svc.svc.cluster.local"},
		{host: "redis.shop.svc.cluster.local", want: none},
		{host: "redis.shop.svc.", want: none},
		{host: "pg.shop.svc.clusterset.local", want: "pg.shop.svc.clusterset.local"},
		{host: "api.eu.svc.example.com", want: "api.eu.svc.example.com"},
		{
			host: "pg.shop.svc.east.example", want: "pg.shop.svc.east.example",
			note: "--mirror-remote-domain=east=east.example",
		},
		{host: "pg.shop.svc.east.example", flags: declared, want: "pg-east.shop.svc.cluster.local"},
		{host: "pg.shop.svc.west.example", flags: local, want: "pg-east.shop.svc.west.example"},
		{host: "pg.shop.svc.cluster.local", flags: local, want: "pg-east.shop.svc.west.example"},
		{host: "pg.shop.svc.west.example", flags: local + " " + declared, want: "pg.shop.svc.west.example"},
	} {
		p := newPlanner(strings.Fields("--mirror-cluster-domain=cluster.local " + test.flags)...)
		p.mirrorOf = func(key plan.Key) (plan.Key, bool) {
			return p.mirrorName(service(key.Namespace, key.Name, "")), key.Name == "pg"
		}
		source := service("shop", "db", "")
		source.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: test.host}
		planned := p.plan(&endpoints.Pipeline{}, source, nil, true, nil)
		got := describe(planned)
		if planned.Verdict == plan.Want {
			got = planned.Services[0].Service.Spec.ExternalName
		}
		if got != test.want || !strings.Contains(planned.Note(), test.note) ||
			(planned.Note() == "") != (test.note == "") {
			t.Errorf("%+v: got %q with the note %q", test, got, planned.Note())
		}
	}
}

func TestClusterDomainInResolvConf(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "cluster.local",
		"search corp.example svc.example\n": "cluster.local",
		"nameserver 10.96.0.10\n" +
			"search shop.svc.west.example svc.west.example west.example corp.example\n": "west.example",
		"search svc.svc.west.example. svc.west.example. west.example.\r\n": "west.example",
	} {
		if got := clusterDomainIn(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
