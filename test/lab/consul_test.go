package lab

import (
	"testing"

	"github.com/hashicorp/consul/api"
)

func sees(t *testing.T, client *api.Client, service string) bool {
	t.Helper()
	services, _, err := client.Catalog().Services(nil)
	Check(t, err)
	_, listed := services[service]
	return listed
}

func TestConsulEnforcesACLsOverTLS(t *testing.T) {
	t.Parallel()
	consul := NewConsul(t, ConsulOptions{ACL: true, TLS: true})
	consul.Register(ConsulInstance{Service: "web", Port: 80})
	token := consul.CreateToken(`service_prefix "" { policy = "read" }`)
	client := Must(consul.ClientFor(token.Secret))(t)
	if !sees(t, client, "web") {
		t.Error("a token with permissions doesn't see the service")
	}
	consul.SetRules(token, `node_prefix "" { policy = "read" }`)
	if sees(t, client, "web") {
		t.Error("a token without permissions sees the service")
	}
}

func TestConsulRestartsEmptyBehindALink(t *testing.T) {
	t.Parallel()
	consul := NewConsul(t, ConsulOptions{})
	client := Must(api.NewClient(&api.Config{Address: consul.NewLink().URL}))(t)
	consul.Register(ConsulInstance{Service: "web", Port: 80})
	if !sees(t, client, "web") {
		t.Error("the service is not listed")
	}
	consul.Register(ConsulInstance{Service: "db"})
	consul.Deregister(ConsulInstance{Service: "db"})
	if sees(t, client, "db") {
		t.Error("a deregistered service is listed")
	}
	consul.StartAgent()
	if sees(t, client, "web") {
		t.Error("the service outlived a restart")
	}
}
