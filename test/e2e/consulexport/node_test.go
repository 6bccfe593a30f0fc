package consulexport

import (
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
)

// Consul takes a node's name that it doesn't know for the start of a node's ID.
func TestANodeNameThatStartsAnotherNodesID(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	// Consul gives no node if two IDs match, so the name must not start the agent's random ID.
	name := "dc1"
	if agent, _, err := s.consul.Client.Catalog().Node("agent", nil); err != nil || agent.Node.ID[:2] == "dc" {
		name = "ab1"
	}
	lab.Must(s.consul.Client.Catalog().Register(&api.CatalogRegistration{
		ID: name[:2] + "000000-0000-0000-0000-000000000000", Node: "vm", Address: "10.3.0.1",
		Service: &api.AgentService{Service: "theirs", Address: "10.3.0.1", Port: lab.TargetPort, Tags: []string{"k8s"}},
	}, nil))(t)
	s.export("web", []string{"10.1.0.1"})
	daemon := s.start("--consul-export-node=" + name)
	s.expect("web", passing("10.1.0.1")...)
	s.expectState(daemon, "web", plan.StateSynced)
	if got := s.entries("web")[0].Node.Node; got != name {
		t.Errorf("the instance is on the node %s", got)
	}
	s.expect("theirs", passing("10.3.0.1")...)
}

func TestTheNodeOfAnAgentIsRefused(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.export("web", []string{"10.1.0.1"})
	flags := []string{"--consul-export-node=Agent"}
	s.run(nil, "check", flags, 1, "agent at 127.0.0.1", "--consul-export-node")
	daemon := s.startWithEnv(nil, flags...)
	s.expectSource(daemon, false, "agent at 127.0.0.1")
	s.awaitPolls(daemon)
	s.expectWrites()

	t.Log("so is a node that an agent takes later")
	daemon.Terminate()
	daemon = s.start()
	s.expect("web", passing("10.1.0.1")...)
	lab.Must(s.consul.Client.Raw().Write("/v1/catalog/register", object{
		"Node": nodeName, "Address": "10.3.0.1",
		"Check": object{"CheckID": "serfHealth", "Name": "Serf Health Status", "Status": api.HealthPassing},
	}, nil, nil))(t)
	s.expectSource(daemon, false, "agent at 10.3.0.1")
	s.takeWrites()
	s.setReady("web", 0, false)
	s.awaitPolls(daemon)
	s.expectWrites()
}
