package upgrade

import (
	"os"
	"slices"

	"github.com/hashicorp/consul/api"
	"sigs.k8s.io/yaml"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// This file has what format 2 adds: clusters' identities, attached slices, DNS answers, drains,
// a token for each link, and instances in Consul. Its probe results are in probe_test.go.

const partnerHost = "partner.example"

var format2Services = map[string][]string{
	// East stands by for front, shares the traffic of feed, and has drained queue.
	"front": {"10.2.8.1"}, "front-global": {"10.1.8.1"},
	"feed": {"10.1.8.2", "10.2.8.2"}, "feed-global": {"10.1.8.2"},
	"queue-global": {"10.2.8.3"},
	"partner":      {"10.5.0.1"},
	"shipping":     {"10.2.8.4"},
}

func (w *world) addFormat2Sources() {
	global := lab.WithLabel("svcbridge.io/global", "true")
	w.east.SetAddresses(w.east.CreateService(shop, "front", global), "10.1.8.1")
	w.west.SetAddresses(w.west.CreateService(shop, "front",
		lab.WithAnnotation("svcbridge.io/remote-endpoints", "standby")), "10.2.8.1")
	w.east.SetAddresses(w.east.CreateService(shop, "feed", global), "10.1.8.2")
	w.west.SetAddresses(w.west.CreateService(shop, "feed",
		lab.WithAnnotation("svcbridge.io/remote-endpoints", "active")), "10.2.8.2")
	w.east.SetAddresses(w.east.CreateService(shop, "queue", global), "10.1.8.3")
	w.west.SetAddresses(w.west.CreateService(shop, "queue", global), "10.2.8.3")
	lab.Expect(w.t, w.run("drain", "--context=east", shop+"/queue"), 0)
	w.west.CreateService(shop, "partner", lab.WithAnnotation("svcbridge.io/hosts", partnerHost))
	w.west.SetAddresses(w.west.CreateService(shop, "shipping",
		lab.WithAnnotation("consul.hashicorp.com/service-sync", "true")), "10.2.8.4")
}

// followFormat2Sources is followSources for what this format adds.
func (w *world) followFormat2Sources() {
	t, front, shipping := w.t, w.west.Service(shop, "front"), w.west.Service(shop, "shipping")
	w.west.SetAddresses(front)
	w.dns.Set(partnerHost, "10.5.0.2")
	w.west.SetAddresses(shipping, "10.2.8.4", "10.2.8.5")
	lab.Expect(t, w.run("drain", "--context=east", "--readers=west", "--undo", shop+"/queue"), 0)
	lab.Eventually(t, w.west.HasAddresses(shop, "front", "10.1.8.1"))
	lab.Eventually(t, w.west.HasAddresses(shop, "partner", "10.5.0.2"))
	lab.Eventually(t, w.consul.HasInstances("shipping", "10.2.8.4:8080 passing", "10.2.8.5:8080 passing"))
	lab.Eventually(t, w.west.HasAddresses(shop, "queue-global", "10.1.8.3", "10.2.8.3"))

	w.west.SetAddresses(front, "10.2.8.1")
	w.dns.Set(partnerHost, "10.5.0.1")
	w.west.SetAddresses(shipping, "10.2.8.4")
	lab.Expect(t, w.run("drain", "--context=east", "--readers=west", shop+"/queue"), 0)
	lab.Eventually(t, w.consul.HasInstances("shipping", "10.2.8.4:8080 passing"))
	w.awaitAddresses()
}

// expectOwnToken checks that unlink would find all that link has stored in east.
func (w *world) expectOwnToken() {
	token := w.get(w.east, "-n", rig.Namespace, "secrets")[0].GetName()
	lab.Expect(w.t, w.run("unlink", "--to-context=west", "--from-context=east", "--dry-run"), 0,
		"Secret "+token, "ServiceAccount svcbridge-reader-west", "ClusterRoleBinding svcbridge-reader-west")
}

// wideDrains would change what most other Services have, so each has a fixture of its own.
var wideDrains = []struct {
	fixture, namespace string
	args               []string
}{
	{"drain-cluster.yaml", "kube-public", nil},
	{"drain-namespace.yaml", shop, []string{shop}},
}

func (w *world) saveDrains() {
	for _, drain := range wideDrains {
		args := append([]string{"drain", "--context=east"}, drain.args...)
		lab.Expect(w.t, w.run(args...), 0)
		w.write(drain.fixture, nil,
			w.get(w.east, "-n", drain.namespace, "services", "--field-selector=metadata.name=svcbridge-drain"))
		lab.Expect(w.t, w.run(append(args, "--undo")...), 0)
	}
}

// obeyStoredDrains needs a running daemon.
func (w *world) obeyStoredDrains() {
	for _, drain := range wideDrains {
		w.restore(w.east, drain.fixture, nil)
		lab.Eventually(w.t, w.west.HasAddresses(shop, "search-global", "10.2.2.1"))
		lab.Expect(w.t,
			w.run(append([]string{"drain", "--context=east", "--readers=west", "--undo"}, drain.args...)...), 0)
		w.awaitAddresses()
	}
}

// instances returns what was exported to Consul. Their indexes change with each write.
func (w *world) instances() (found []api.CatalogRegistration) {
	entries, _, err := w.consul.Client.Health().Service("shipping", "", false, nil)
	lab.Check(w.t, err)
	for _, entry := range entries {
		found = append(found, api.CatalogRegistration{
			Node: entry.Node.Node, Address: entry.Node.Address, NodeMeta: entry.Node.Meta, Service: entry.Service,
			Checks: entry.Checks,
		})
	}
	return found
}

func (w *world) saveInstances() {
	text := lab.Must(yaml.Marshal(w.instances()))(w.t)
	lab.Check(w.t, os.WriteFile(w.fixture("consul.yaml"), slices.Concat([]byte(fixtureHeader), text), 0o644))
}

func (w *world) restoreInstances() {
	// The client's own types for a check have fields that an older agent refuses.
	var instances []struct {
		Node, Address string
		NodeMeta      map[string]string
		Service       api.AgentService
		Checks        []struct{ CheckID, Name, Type, Status, Notes, Output, ServiceID string }
	}
	lab.Check(w.t, yaml.Unmarshal(lab.Must(os.ReadFile(w.fixture("consul.yaml")))(w.t), &instances))
	for _, instance := range instances {
		lab.Must(w.consul.Client.Raw().Write("/v1/catalog/register", instance, nil, nil))(w.t)
	}
	lab.Check(w.t, w.consul.HasInstances("shipping", "10.2.8.4:8080 passing")())
}
