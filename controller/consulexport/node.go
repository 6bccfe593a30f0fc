package consulexport

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/consul/api"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/consulclient"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
)

// output is all that the controller needs of Consul.
type output interface {
	version(context.Context) (version, error)
	read(context.Context) (snapshot, error)
	// apply makes changes in one Consul namespace, in their order. If Consul refuses some, it makes
	// the others and returns errRefused.
	apply(ctx context.Context, namespace string, changes []change) (outcome, error)
	Close()
}

// node is our node in a real Consul.
type node struct {
	*consulclient.Client
	opts *options
	// fenced reports whether this replica may have lost the election.
	fenced func() bool

	// mu lets one worker at a time create the node or a namespace.
	mu         sync.Mutex
	exists     bool
	namespaces sets.Set[string]
	// refusal says why nothing may be written to the node, by the latest read.
	refusal error
}

func (o *options) connect(connections int, fenced func() bool) (*node, error) {
	client, err := o.connection.Connect(connections)
	return &node{Client: client, opts: o, fenced: fenced, namespaces: sets.New("", "default")}, err
}

// query reads the node's services and then its checks. If whole is false, a filter leaves out all of
// them, and only the version is of use.
func (n *node) query(
	ctx context.Context, whole bool,
) (services consulclient.Result[*api.CatalogNodeServiceList], checks api.HealthChecks, v version, err error) {
	scope := func(options *api.QueryOptions, nothing string) *api.QueryOptions {
		if n.opts.usesNamespaces() {
			options.Namespace = "*"
		}
		if !whole {
			options.Filter = nothing
		}
		return options
	}
	q := consulclient.Query{Consistent: whole}
	services, v.servicesIndex, err = consulclient.Read(ctx, n.Client, "node-services", q,
		func(options *api.QueryOptions) (*api.CatalogNodeServiceList, *api.QueryMeta, error) {
			return n.API.Catalog().NodeServiceList(n.opts.node, scope(options, `ID == "/"`))
		})
	if err != nil {
		return services, nil, version{}, err
	}
	// Consul takes a name that no node has for the start of a node's ID, and may answer with that node.
	if services.Value == nil || services.Value.Node == nil ||
		!strings.EqualFold(services.Value.Node.Node, n.opts.node) {
		services.Value = &api.CatalogNodeServiceList{}
		return services, nil, v, nil
	}
	v.nodeCreated = services.Value.Node.CreateIndex
	answer, index, err := consulclient.Read(ctx, n.Client, "node-checks", q,
		func(options *api.QueryOptions) (api.HealthChecks, *api.QueryMeta, error) {
			return n.API.Health().Node(n.opts.node, scope(options, `CheckID == "/"`))
		})
	v.checksIndex = index
	if err != nil {
		v = version{}
	}
	return services, answer.Value, v, err
}

func (n *node) version(ctx context.Context) (version, error) {
	_, _, v, err := n.query(ctx, false)
	return v, err
}

func (n *node) read(ctx context.Context) (snapshot, error) {
	services, checks, v, err := n.query(ctx, true)
	if err != nil {
		return snapshot{}, err
	}
	refusal := refuseAgent(services.Value.Node, checks)
	n.mu.Lock()
	n.exists, n.refusal = v.nodeCreated != 0, refusal
	n.mu.Unlock()
	if refusal != nil {
		return snapshot{}, refusal
	}

	namespaceOf := func(given string) string {
		if n.opts.usesNamespaces() {
			return cmp.Or(given, "default")
		}
		return ""
	}
	type serviceID struct{ namespace, id string }
	readiness := map[serviceID][]check{}
	for _, c := range checks {
		if c != nil && strings.HasSuffix(c.CheckID, "/"+c.ServiceID) {
			id := serviceID{namespaceOf(c.Namespace), c.ServiceID}
			readiness[id] = append(readiness[id], check{c.CheckID, c.Status, c.Output})
		}
	}
	read := snapshot{version: v, services: map[plan.Key]map[string]instance{}, aclFiltered: services.ACLFiltered}
	for _, s := range services.Value.Services {
		if s == nil || !slices.Contains(s.Tags, n.opts.tag) {
			read.untagged++
			continue
		}
		// From version 1.9, consul-k8s gives named ports and no Port. Their default is the port that we give.
		r := registration{
			s.ID, s.Service, s.Address, cmp.Or(s.Port, s.DefaultPort()), s.Tags, s.Meta,
			cmp.Or(s.Weights, defaultWeights),
		}
		namespace := namespaceOf(s.Namespace)
		put(read.services, ref{keyOfInstance(namespace, r), r.ID},
			instance{r, readiness[serviceID{namespace, r.ID}], s.ModifyIndex, s.Ports}, true)
	}
	return read, nil
}

// agentCheckID is the check that Consul's leader keeps on the node of each agent.
const agentCheckID = "serfHealth"

// refuseAgent returns an error if a node is that of an agent.
func refuseAgent(found *api.Node, checks api.HealthChecks) error {
	if !slices.ContainsFunc(checks, func(c *api.HealthCheck) bool { return c != nil && c.CheckID == agentCheckID }) {
		return nil
	}
	return kube.Errorf("the Consul node %s belongs to the agent at %s, which removes every instance that it "+
		"didn't register", found.Node, found.Address).
		WithFix("give --consul-export-node a name that no agent has")
}

func (n *node) checkWritable() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.refusal
}

// put makes a write, unless this replica may have lost the election.
func (n *node) put(ctx context.Context, endpoint string, send func(*api.WriteOptions) error) error {
	if n.fenced() {
		return kube.ErrLostLeadership
	}
	return n.Write(ctx, endpoint, send)
}

// prepare creates the node and a namespace, unless they exist.
func (n *node) prepare(ctx context.Context, namespace string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.namespaces.Has(namespace) {
		if err := n.put(ctx, "namespace", func(options *api.WriteOptions) error {
			return n.ensureNamespace(namespace, options)
		}); err != nil {
			return fmt.Errorf("create the Consul namespace %s, which needs Consul Enterprise: %w", namespace, err)
		}
		n.namespaces.Insert(namespace)
	}
	if n.exists {
		return nil
	}
	// A transaction could not leave a node as it is, if someone has just made it.
	err := n.register(ctx, nil)
	n.exists = err == nil
	if err != nil {
		return fmt.Errorf("register the Consul node %s: %w", n.opts.node, err)
	}
	return nil
}

// register creates the node unless it exists, and sets an instance on it unless that is nil.
func (n *node) register(ctx context.Context, service *wireService) error {
	address := "127.0.0.1"
	if os.Getenv("CONSUL_DUAL_STACK") == "true" {
		address = "::1"
	}
	return n.put(ctx, "register", func(options *api.WriteOptions) error {
		_, err := n.API.Raw().Write("/v1/catalog/register", wireNode{
			Node: n.opts.node, Address: address, NodeMeta: map[string]string{metaSource: sourceKubernetes},
			SkipNodeUpdate: true, Partition: consulclient.Partition(), Service: service,
		}, nil, options)
		return err
	})
}

func (n *node) ensureNamespace(name string, options *api.WriteOptions) error {
	found, _, err := n.API.Namespaces().Read(name,
		(&api.QueryOptions{Token: options.Token}).WithContext(options.Context()))
	if err != nil || found != nil {
		return err
	}
	namespace := &api.Namespace{
		Name: name, Description: "Created by svcbridge", Meta: map[string]string{metaSource: sourceKubernetes},
		Partition: consulclient.Partition(),
	}
	if n.opts.policy != "" {
		namespace.ACLs = &api.NamespaceACLConfig{PolicyDefaults: []api.ACLLink{{Name: n.opts.policy}}}
	}
	_, _, err = n.API.Namespaces().Create(namespace, options)
	return err
}

// doubtNamespace has the next write check that a namespace exists. Someone may have deleted it.
func (n *node) doubtNamespace(namespace string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.namespaces.Delete(namespace).Insert("", "default")
}
