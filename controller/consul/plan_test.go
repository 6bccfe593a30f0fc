package consul

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/consul/api"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/consulclient"
	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

func parseOptions(t *testing.T, args ...string) *options {
	opts := &options{connection: consulclient.NewOptions()}
	if err := opts.flags().Parse(args); err != nil {
		t.Fatal(err)
	}
	return opts
}

var oneInstance = &service{read: true, instances: []plan.Instance{{Address: "10.0.0.1", Port: 80, Ready: true}}}

func describe(planned plan.Plan) string {
	text := map[plan.Verdict]string{plan.Skip: "hold", plan.Gone: "gone"}[planned.Verdict]
	for _, want := range planned.Services {
		text = fmt.Sprintf("%s/%s>%s slices=%d adopts=%t", want.Service.Namespace, want.Service.Name,
			want.Service.Spec.ExternalName, len(want.Slices), want.AdoptLabels != nil)
	}
	return fmt.Sprintf("%s certain=%t %s%v", text, planned.BypassRemovalGuard, planned.Note(), planned.Problems)
}

const endpointsMode = "--consul-mode=endpoints"

func TestAnUnusableNameIsAProblem(t *testing.T) {
	for _, test := range []struct{ flags, name, cause, fix string }{
		{"", "pay_ments", `"pay_ments"`, endpointsMode},
		{"", "v1.web", `"v1.web"`, endpointsMode},
		{"--consul-service-prefix=c-", "__", `"__"`, "a-z"},
		{"--consul-datacenter=dc_2", "web", `--consul-datacenter: "dc_2"`, ""},
		{"", "/web", `"/web"`, "slash"},
		{endpointsMode, "a//b", `"a//b"`, "slash"},
		{endpointsMode, "a/../b", `"a/../b"`, "slash"},
	} {
		opts := parseOptions(t, strings.Fields(test.flags)...)
		got := opts.plan(test.name, &service{}, output{pipeline: &endpoints.Pipeline{}}, time.Time{}).Problems
		if len(got) != 1 || got[0].Reason != meta.ReasonInvalid ||
			!strings.Contains(got[0].Cause, test.cause) || !strings.Contains(got[0].Fix, test.fix) {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestPlan(t *testing.T) {
	for _, test := range []struct {
		flags, name string
		svc         *service
		want        string
	}{
		{"", "web", nil, "gone certain=false"},
		{"", "Web", &service{}, "default/web>web.service.consul slices=0 adopts=true"},
		{
			"--consul-service-prefix=C- --consul-domain=Corp.Example --consul-write-namespace=vm", "3d", &service{},
			"vm/c-3d>3d.service.corp.example slices=0 adopts=true",
		},
		{"", "3d", &service{}, "default/svc-3d>3d.service.consul slices=0 adopts=false"},
		{"--consul-datacenter=DC2", "web", &service{}, "default/web>web.service.dc2.consul "},
		{endpointsMode, "a/b/", oneInstance, "default/a-b> slices=1"},
		{endpointsMode, "web", &service{read: true, excluded: true}, "gone certain=false"},
		{endpointsMode, "web", oneInstance, "default/web> slices=1 adopts=true"},
		{endpointsMode, "pay_ments", oneInstance, "default/pay-ments> slices=1 adopts=false"},
		{endpointsMode, "web", &service{}, "hold certain=false []"},
		{
			endpointsMode, "web", &service{read: true},
			"hold certain=false Consul lists the service but shows no instance",
		},
		{endpointsMode, "web", &service{read: true, failure: "status 500"}, "hold certain=false retrying: status 500"},
		{endpointsMode, "web-sidecar-proxy", &service{read: true, proxies: true}, "gone certain=true"},
	} {
		if got := describe(parseOptions(t, strings.Fields(test.flags)...).plan(test.name, test.svc,
			output{pipeline: &endpoints.Pipeline{}}, time.Time{})); !strings.Contains(got, test.want) {
			t.Errorf("%s %s: got %q, want %q", test.flags, test.name, got, test.want)
		}
	}
}

func TestAListedServiceIsValidOrReported(t *testing.T) {
	modes := []*options{parseOptions(t), parseOptions(t, "--consul-mode=endpoints", "--consul-service-prefix=c-")}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[-a-cA-C0-2_./é]{1,80}`).Draw(t, "name")
		planned := modes[rapid.IntRange(0, 1).Draw(t, "mode")].plan(name, oneInstance,
			output{pipeline: &endpoints.Pipeline{}}, time.Time{})
		if planned.Verdict != plan.Want {
			if planned.Verdict == plan.Gone || len(planned.Problems) == 0 {
				t.Fatal(describe(planned))
			}
			return
		}
		svc := planned.Services[0].Service
		if len(validation.IsDNS1035Label(svc.Name)) > 0 ||
			svc.Spec.ExternalName != "" && len(validation.IsDNS1123Subdomain(svc.Spec.ExternalName)) > 0 {
			t.Fatal(describe(planned))
		}
	})
}

func TestInstancesFromEntries(t *testing.T) {
	entry := func(address string, kind api.ServiceKind, checks ...*api.HealthCheck) *api.ServiceEntry {
		return &api.ServiceEntry{
			Node:    &api.Node{Node: "node", Address: "10.0.0.9"},
			Service: &api.AgentService{Address: address, Port: 80, Kind: kind},
			Checks:  checks,
		}
	}
	passing := &api.HealthCheck{Status: api.HealthPassing}
	got := newService([]*api.ServiceEntry{
		entry("", ""),
		entry("10.0.0.1", "", passing, &api.HealthCheck{Status: api.HealthWarning}),
		entry("10.0.0.2", "", passing, &api.HealthCheck{CheckID: "serfHealth", Status: api.HealthCritical}),
		entry("10.0.0.3", "", passing, &api.HealthCheck{CheckID: api.NodeMaint, Status: api.HealthCritical}),
		entry("10.0.0.4", api.ServiceKindConnectProxy, passing),
	}, false)
	want := []plan.Instance{
		{Address: "10.0.0.1", Port: 80, Ready: true}, {Address: "10.0.0.2", Port: 80}, {Address: "10.0.0.3", Port: 80},
		{Address: "10.0.0.9", Port: 80, Ready: true},
	}
	if diff := cmp.Diff(want, got.instances); diff != "" || !got.proxies {
		t.Errorf("proxies=%t %s", got.proxies, diff)
	}
}

func TestValidate(t *testing.T) {
	for _, arg := range []string{
		"--consul-mode=dns", "--consul-service-prefix=1_", "--consul-domain=a_b", "--consul-tag=k8s",
		"--consul-filter=a", "--consul-write-namespace=A",
		"--consul-address=ftp://agent", "--consul-address=agent:port", "--consul-address=https://me:hunter2@agent",
	} {
		flag, _, _ := strings.Cut(arg, "=")
		err := parseOptions(t, arg).validate(&config.Settings{})
		if err == nil || !strings.HasPrefix(err.Error(), flag+":") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", arg, err)
		}
	}
	for _, address := range []string{
		"", "agent:8500", "[fd00::1]:8500", "https://agent/prefix", "unix:///run/consul.sock",
	} {
		if err := parseOptions(t, "--consul-address="+address).validate(&config.Settings{}); err != nil {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestAServiceThatCannotBecomeAnAliasIsSaidToBeFrozen(t *testing.T) {
	existing := parseOptions(t, "--consul-mode=endpoints").
		plan("pay_ments", oneInstance, output{pipeline: &endpoints.Pipeline{}}, time.Time{}).Services[0].Service
	got := describe(parseOptions(t).
		plan("pay_ments", &service{}, output{services: []*corev1.Service{existing}}, time.Time{}))
	if !strings.HasPrefix(got, "hold") || !strings.Contains(got, "no longer follows Consul") {
		t.Error(got)
	}
}

func TestAliasNamesTheScope(t *testing.T) {
	for _, test := range []struct{ namespace, partition, datacenter, want string }{
		{"", "", "", ".service.consul"},
		{"default", "", "dc2", ".service.dc2.consul"},
		{"Team\n", "", "", ".service.team.ns.consul"},
		{"", "eu", "dc2", ".service.eu.ap.dc2.dc.consul"},
		{"team", "eu", "dc2", ".service.team.ns.eu.ap.dc2.dc.consul"},
		{"*", "", "", "$CONSUL_NAMESPACE"},
	} {
		t.Setenv(api.HTTPNamespaceEnvName, test.namespace)
		t.Setenv(api.HTTPPartitionEnvName, test.partition)
		got, err := parseOptions(t, "--consul-datacenter="+test.datacenter).aliasSuffix()
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), ":")
		}
		if got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
