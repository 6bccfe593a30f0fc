package consulexport

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/consul/api"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
)

// enterprise is a proxy that gives a real agent namespaces and one partition. In the agent, a name or
// an ID starts with its namespace and a dot. The proxy also shows each port as a named one, as Consul
// 1.22 does for the instances of a recent consul-k8s.
type enterprise struct {
	t     *testing.T
	agent *httputil.ReverseProxy

	mu         sync.Mutex
	namespaces map[string]api.Namespace
}

const partition = "eu"

type object = map[string]any

var scopedFields = []string{"ID", "Service", "CheckID", "ServiceID", "ServiceName"}

func (e *enterprise) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	query := r.URL.Query()
	body, _ := io.ReadAll(r.Body)
	name, isNamespace := strings.CutPrefix(r.URL.Path, "/v1/namespace")
	if query.Get("partition") != partition || r.Method == http.MethodGet && !isNamespace && query.Get("ns") != "*" {
		e.t.Errorf("%s has the wrong scope", r.URL)
	}
	switch {
	case isNamespace && r.Method == http.MethodPut:
		var created api.Namespace
		e.decode(body, &created)
		e.namespaces[created.Name] = created
		_, _ = w.Write(body)
		return
	case isNamespace:
		if found, exists := e.namespaces[name[1:]]; exists {
			_ = json.NewEncoder(w).Encode(found)
		} else {
			w.WriteHeader(http.StatusNotFound)
		}
		return
	case r.URL.Path == "/v1/catalog/register":
		var node object
		e.decode(body, &node)
		e.takePartition(node)
		if service, has := node["Service"].(object); has {
			e.takeScope(service)
			service["Port"] = lab.TargetPort
			delete(service, "Ports")
		}
		body, _ = json.Marshal(node)
	case r.URL.Path == "/v1/txn":
		var ops []map[string]object
		e.decode(body, &ops)
		for _, op := range ops {
			for kind, action := range op {
				e.takeScope(action[kind].(object))
			}
		}
		body, _ = json.Marshal(ops)
	}
	query.Del("ns")
	query.Del("partition")
	r.Header.Del("Accept-Encoding")
	r.URL.RawQuery, r.Body, r.ContentLength = query.Encode(), io.NopCloser(bytes.NewReader(body)), int64(len(body))
	e.agent.ServeHTTP(w, r)
}

func (e *enterprise) decode(body []byte, into any) {
	if err := json.Unmarshal(body, into); err != nil {
		e.t.Errorf("%v in %s", err, body)
	}
}

func (e *enterprise) takePartition(o object) {
	if o["Partition"] != partition {
		e.t.Errorf("%v is not in the partition", o)
	}
	delete(o, "Partition")
}

func (e *enterprise) takeScope(o object) {
	e.takePartition(o)
	namespace, _ := o["Namespace"].(string)
	if _, exists := e.namespaces[namespace]; !exists {
		e.t.Errorf("%v is in no namespace that exists", o)
	}
	delete(o, "Namespace")
	for _, field := range scopedFields {
		if value, has := o[field].(string); has {
			o[field] = namespace + "." + value
		}
	}
}

// showScope undoes takeScope in the answer to a read.
func (e *enterprise) showScope(response *http.Response) error {
	if response.Request.Method != http.MethodGet {
		return nil
	}
	var answer any
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return err
	}
	items, _ := answer.([]any)
	if node, isNode := answer.(object); isNode {
		items, _ = node["Services"].([]any)
	}
	for _, item := range items {
		o := item.(object)
		for _, field := range scopedFields {
			if value, has := o[field].(string); has {
				o["Namespace"], o[field], _ = strings.Cut(value, ".")
			}
		}
		if port, has := o["Port"]; has {
			o["Port"] = 0
			o["Ports"] = []object{{"Name": "metrics", "Port": 9090}, {"Name": "http", "Port": port, "Default": true}}
		}
	}
	return replaceBody(response, answer)
}

// replaceBody makes a proxy send other JSON than the agent has.
func replaceBody[T any](response *http.Response, answer T) error {
	body, err := json.Marshal(answer)
	response.Body = io.NopCloser(bytes.NewReader(body))
	response.Header.Del("Content-Length")
	return err
}

func TestNamespacesAndPartitions(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	e := &enterprise{
		t: t, agent: httputil.NewSingleHostReverseProxy(lab.Must(url.Parse(s.link.URL))(t)),
		namespaces: map[string]api.Namespace{"default": {}},
	}
	e.agent.ModifyResponse = e.showScope
	proxy := httptest.NewServer(e)
	t.Cleanup(proxy.Close)
	env, address := []string{"CONSUL_PARTITION=" + partition}, "--consul-address="+proxy.URL
	s.export("web", []string{"10.1.0.1"})

	mirrored := "k8s-" + s.namespace
	daemon := s.startWithEnv(env, address, "--consul-export-mirror-namespaces", "--consul-export-mirror-prefix=k8s-",
		"--consul-export-cross-namespace-policy=cross")
	s.expect(mirrored+".web", passing("10.1.0.1")...)
	s.expectState(daemon, mirrored+"/web", plan.StateSynced)
	s.takeWrites()
	s.awaitPolls(daemon)
	s.expectWrites()
	daemon.Terminate()

	daemon = s.startWithEnv(env, address, "--consul-export-to-namespace=default")
	s.expect("default.web", passing("10.1.0.1")...)
	s.expectState(daemon, "default/web", plan.StateSynced)
	s.Cluster.DeleteService(s.namespace, "web")
	s.expect("default.web")

	e.mu.Lock()
	defer e.mu.Unlock()
	if diff := cmp.Diff(map[string]api.Namespace{"default": {}, mirrored: {
		Name: mirrored, Description: "Created by svcbridge", Partition: partition,
		Meta: map[string]string{"external-source": "kubernetes"},
		ACLs: &api.NamespaceACLConfig{PolicyDefaults: []api.ACLLink{{Name: "cross"}}},
	}}, e.namespaces); diff != "" {
		t.Errorf("the namespaces (-want +got):\n%s", diff)
	}
}
