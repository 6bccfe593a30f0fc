package consulexport

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/consul/api"
	"k8s.io/client-go/rest"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const (
	writeNode     = `node "k8s-sync" { policy = "write" } `
	writeServices = `service_prefix "" { policy = "write" } `
)

func TestMissingRightsAreReported(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{ACL: true})
	token := s.consul.CreateToken(writeServices)
	env := []string{"CONSUL_HTTP_TOKEN=" + token.Secret}
	s.run(env, "check", nil, 1, `give it node "k8s-sync"`)
	s.consul.SetRules(token, writeNode+`service "web" { policy = "write" } service "vault" { policy = "read" }`)
	s.run(env, "check", nil, 0, "may not register every service")
	if node, _, err := s.consul.Client.Catalog().Node(nodeName, nil); err != nil || node != nil {
		t.Errorf("check has made the node %v (%v)", node, err)
	}

	s.export("web", []string{"10.1.0.1", "10.1.0.4"})
	s.export("cart", []string{"10.1.0.2"})
	// Someone has renamed this instance, so the token may not remove it. The others are in its transaction.
	renamed := s.plainInstance("web", "10.1.0.3")
	renamed.Service = "vault"
	s.registerAsConsulK8s(renamed)
	daemon := s.startWithEnv(env)
	s.expect("web", passing("10.1.0.1", "10.1.0.4")...)
	s.expectState(daemon, "web", plan.StateDegraded, rig.Problem("Rejected", "10.1.0.3 (Permission denied)"))
	s.expectState(daemon, "cart", plan.StateBlocked, rig.Problem("Rejected", "Permission denied", "service_prefix"))
	s.consul.SetRules(token, writeNode+writeServices)
	s.expect("cart", passing("10.1.0.2")...)
	s.expect("vault")
	s.expectState(daemon, "cart", plan.StateSynced)
	s.run(env, "check", nil, 0)
	s.expect("svcbridge-check")
}

// addAuthMethod lets the site's ServiceAccount log in, and returns the flags for that.
func (s *site) addAuthMethod(rules string) []string {
	t, acl := s.t, s.consul.Client.ACL()
	reviewer := rest.CopyConfig(s.Cluster.NewAccount(rig.Namespace, "system:auth-delegator", "cluster-admin").Config)
	lab.Check(t, rest.LoadTLSFiles(reviewer))
	_, _, err := acl.AuthMethodCreate(&api.ACLAuthMethod{
		Name: "cluster", Type: "kubernetes", Config: (&api.KubernetesAuthMethodConfig{
			Host: reviewer.Host, CACert: string(reviewer.CAData), ServiceAccountJWT: reviewer.BearerToken,
		}).RenderToConfig(),
	}, nil)
	lab.Check(t, err)
	policy, _, err := acl.PolicyCreate(&api.ACLPolicy{Name: "sync", Rules: rules}, nil)
	lab.Check(t, err)
	_, _, err = acl.RoleCreate(&api.ACLRole{Name: "sync", Policies: []*api.ACLRolePolicyLink{{ID: policy.ID}}}, nil)
	lab.Check(t, err)
	_, _, err = acl.BindingRuleCreate(&api.ACLBindingRule{
		AuthMethod: "cluster", Selector: fmt.Sprintf("serviceaccount.name==%q", s.Account.Name),
		BindType: api.BindingRuleBindTypeRole, BindName: "sync",
	}, nil)
	lab.Check(t, err)
	return []string{
		"--consul-auth-method=cluster", "--consul-auth-meta=pod=one",
		"--consul-auth-token-file=" + s.tokenFile(s.Account),
	}
}

func (s *site) tokenFile(account *lab.Account) string {
	path := filepath.Join(s.t.TempDir(), "token")
	lab.Check(s.t, os.WriteFile(path, []byte(account.Config.BearerToken+"\r\n"), 0o600))
	return path
}

func (s *site) loginTokens() []*api.ACLTokenListEntry {
	tokens, _, err := s.consul.Client.ACL().TokenList(nil)
	lab.Check(s.t, err)
	return slices.DeleteFunc(tokens, func(token *api.ACLTokenListEntry) bool {
		return !strings.Contains(token.Description, `"pod":"one"`)
	})
}

func TestLoginThroughAnAuthMethod(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{ACL: true})
	flags := append(s.addAuthMethod(writeNode+writeServices+`node_prefix "" { policy = "read" }`),
		"--controllers=consul", "--consul-mode=endpoints", "--consul-write-namespace="+s.namespace)
	svc := s.export("web", []string{"10.1.0.1"})
	s.consul.Register(lab.ConsulInstance{Service: "vm", Address: "10.3.0.1", Port: 80})

	// The login counts for more than a token, even one that Consul doesn't know.
	daemon := s.startWithEnv([]string{"CONSUL_HTTP_TOKEN=11111111-2222-3333-4444-555555555555"}, flags...)
	s.expect("web", passing("10.1.0.1")...)
	lab.Eventually(t, s.Cluster.HasAddresses(s.namespace, "vm", "10.3.0.1"))

	t.Log("it logs in again when its tokens are gone")
	tokens := s.loginTokens()
	if len(tokens) != 2 {
		t.Errorf("the two controllers have %d tokens", len(tokens))
	}
	for _, token := range tokens {
		lab.Must(s.consul.Client.ACL().TokenDelete(token.AccessorID, nil))(t)
	}
	s.Cluster.PutSlice(lab.Slice(svc, "web", "10.1.0.2"))
	s.consul.Register(lab.ConsulInstance{Service: "vm", Address: "10.3.0.2", Port: 80})
	s.expect("web", passing("10.1.0.2")...)
	lab.Eventually(t, s.Cluster.HasAddresses(s.namespace, "vm", "10.3.0.2"))

	t.Log("each command logs out")
	s.run(nil, "check", flags, 0)
	s.run(nil, "verify", flags, 0)
	daemon.Terminate()
	if left := s.loginTokens(); len(left) > 0 {
		t.Errorf("%d tokens are left", len(left))
	}
	if strings.Contains(daemon.Logs(), s.Account.Config.BearerToken) {
		t.Error("the log has the bearer token")
	}

	stranger := "--consul-auth-token-file=" + s.tokenFile(s.Cluster.NewAccount(rig.Namespace))
	s.run(nil, "check", append(flags, stranger), 1, `log in with the auth method "cluster"`, "binding rules")
}

// Consul gives this answer to a token that is local to another datacenter, or not yet replicated.
func TestATokenThatIsNotFoundIsNotReplaced(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{ACL: true})
	flags := s.addAuthMethod(writeNode + writeServices)
	s.export("web", []string{"10.1.0.1"})
	var replicated atomic.Bool
	s.link.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		refused := !replicated.Load() && !strings.HasPrefix(r.URL.Path, "/v1/acl/")
		if refused {
			http.Error(w, "ACL not found", http.StatusForbidden)
		}
		return refused
	})
	daemon := s.startWithEnv(nil, flags...)
	daemon.WaitReady()
	s.awaitPolls(daemon)
	if tokens := s.loginTokens(); len(tokens) != 1 {
		t.Errorf("the daemon has made %d tokens", len(tokens))
	}
	s.expectSource(daemon, false, "--consul-auth-datacenter")
	s.run(nil, "check", flags, 1, "--consul-auth-datacenter")

	replicated.Store(true)
	s.expect("web", passing("10.1.0.1")...)
	lab.Check(t, daemon.HasMetric(1, "svcbridge_consul_requests_total", "endpoint=login")())
	daemon.Terminate()
	if left := s.loginTokens(); len(left) > 0 {
		t.Errorf("%d tokens are left", len(left))
	}
}

// Newer versions of Consul than the lab's ask for no permission on a service of this name.
func TestTheNameConsulIsRefused(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	servers := lab.Must(s.consul.Instances(t.Context(), "consul"))(t)
	s.export("consul", []string{"10.1.0.1"})
	s.export("web", []string{"10.1.0.2"})
	// An earlier release has registered this one.
	s.registerAsConsulK8s(s.plainInstance("consul", "10.1.0.1"))
	daemon := s.start()
	s.expect("web", passing("10.1.0.2")...)
	s.expect("consul", servers...)
	s.expectState(daemon, "consul", plan.StateBlocked, rig.Problem("Invalid", prefix+"name"))
}
