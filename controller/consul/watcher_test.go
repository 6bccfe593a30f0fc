package consul

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/svcbridge/svcbridge/controller/core/consulclient"
	"github.com/svcbridge/svcbridge/queue"
)

func entry(modified uint64, checks ...*api.HealthCheck) *api.ServiceEntry {
	return &api.ServiceEntry{
		Node: &api.Node{Node: "node"}, Service: &api.AgentService{Service: "web", Port: 80, ModifyIndex: modified},
		Checks: checks,
	}
}

func healthCheck(id, status string, modified uint64) *api.HealthCheck {
	return &api.HealthCheck{Node: "node", CheckID: id, ServiceName: "web", Status: status, ModifyIndex: modified}
}

func nodeAt(modified uint64) consulclient.Result[[]*api.Node] {
	return consulclient.Result[[]*api.Node]{Value: []*api.Node{{Node: "node", ModifyIndex: modified}}}
}

// A read between two answers may have seen what neither shows. The second answer may arrive after
// that read, or during it.
func TestWhatAnAnswerHasReadAgain(t *testing.T) {
	const onTags, onChecks = `"http" in Service.Tags`, `Checks.Status == passing`
	passing := healthCheck("http", api.HealthPassing, 1)
	steady, passed := entry(5, passing), entry(7)
	inMaintenance := entry(5, passing, healthCheck("maintenance", api.HealthCritical, 7))
	checks := func(check *api.HealthCheck) func(*watcher) {
		return func(w *watcher) { w.applyChecks(api.HealthChecks{check}, advanced) }
	}
	dumped := func(v version) func(*watcher) { return func(w *watcher) { w.applyDump(dump{"web": v}) } }
	for _, test := range []struct {
		name, filter string
		read         []*api.ServiceEntry
		answer       func(*watcher)
		want         bool
	}{
		{"a check was written unchanged", "", []*api.ServiceEntry{steady}, checks(passing), false},
		{
			"a check failed and recovered", "", []*api.ServiceEntry{steady},
			checks(healthCheck("http", api.HealthPassing, 3)), true,
		},
		{"a check came and went", "", []*api.ServiceEntry{inMaintenance}, checks(passing), true},
		{
			"a check that the filter saw may have come and gone", onChecks, []*api.ServiceEntry{steady},
			checks(passing), true,
		},
		{"Consul came back with the same checks", "", []*api.ServiceEntry{steady}, func(w *watcher) {
			w.applyChecks(api.HealthChecks{passing}, restarted)
		}, true},
		{"a node moved and moved back", "", []*api.ServiceEntry{steady}, func(w *watcher) {
			w.applyNodes(nodeAt(3), advanced)
		}, true},
		{"another service was written", "", []*api.ServiceEntry{steady}, dumped(version{1, 5}), false},
		{
			"another service was written, with a filter", onTags, []*api.ServiceEntry{steady},
			dumped(version{1, 5}), false,
		},
		{"an instance came and went", "", []*api.ServiceEntry{steady, passed}, dumped(version{1, 5}), true},
		{
			"an instance came and went, with a filter", onTags, []*api.ServiceEntry{steady, passed},
			dumped(version{1, 5}), true,
		},
		{"the token lost its permissions and regained them", "", []*api.ServiceEntry{}, dumped(version{1, 5}), true},
		{"the dump has no indexes", onTags, []*api.ServiceEntry{steady}, dumped(version{1, 0}), true},
		{"the dump has no services", "", []*api.ServiceEntry{steady}, dumped(version{}), true},
	} {
		for _, during := range []bool{false, true} {
			var w *watcher
			agent := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
				if during {
					test.answer(w)
				}
				response.Header().Set("X-Consul-KnownLeader", "true")
				response.Header().Set("X-Consul-LastContact", "0")
				_ = json.NewEncoder(response).Encode(test.read)
			}))
			opts := parseOptions(t, "--consul-mode=endpoints", "--consul-address="+agent.URL,
				"--consul-filter="+test.filter)
			client, err := newClient(opts)
			if err != nil {
				t.Fatal(err)
			}
			w = newWatcher(client, opts, func(string, queue.Lane) {}, func() {})
			w.applyNodes(nodeAt(1), restarted)
			w.applyChecks(api.HealthChecks{passing}, restarted)
			w.applyDump(dump{"web": {1, 5}})
			w.catalog.list(listing{}, map[string]string{"web": ""})
			w.catalog.put("web", newService([]*api.ServiceEntry{steady}, false))

			w.read(t.Context(), queue.Item[string]{Key: "web", Lane: queue.Live})
			if !during {
				test.answer(w)
			}
			if got := slices.Contains(w.reads.PendingBefore(time.Now().Add(time.Second)), "web"); got != test.want {
				t.Errorf("%s, during the read=%t: read again=%t, want %t", test.name, during, got, test.want)
			}
			w.reads.ShutDown()
			agent.Close()
		}
	}
}

func TestEachStateOfAServiceHasItsOwnVersion(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		instances, states := map[int]uint64{}, map[version]string{}
		for index := uint64(1); index < 100; index++ {
			for range 1 + random.IntN(3) { // A transaction makes several changes at one index.
				if id := random.IntN(5); random.IntN(2) == 0 {
					instances[id] = index
				} else {
					delete(instances, id)
				}
			}
			var v version
			for modified := range maps.Values(instances) {
				v = v.with(modified)
			}
			state := fmt.Sprint(instances)
			if other, seen := states[v]; seen && other != state {
				t.Fatalf("seed %d: %s and %s have the version %v", seed, other, state, v)
			}
			states[v] = state
		}
	}
}

// Consul 1.7.3 has no peers.
func TestADumpFoldsNamesAndLeavesOutPeers(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Consul-KnownLeader", fmt.Sprint(strings.Contains(r.URL.RawQuery, "consistent")))
		w.Header().Set("X-Consul-LastContact", "0")
		fmt.Fprint(w,
			`[{"Services": [{"Service": "Web", "ModifyIndex": 7}, {"Service": "web", "ModifyIndex": 5}]},
			{"Services": null},
			{"PeerName": "other", "Services": [{"Service": "web", "ModifyIndex": 9}]}]`)
	}))
	defer agent.Close()
	client, err := newClient(parseOptions(t, "--consul-address="+agent.URL))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := client.dump(t.Context()); err != nil || !maps.Equal(got, dump{"web": {2, 7}}) {
		t.Errorf("got %v, %v", got, err)
	}
}
