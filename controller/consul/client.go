package consul

import (
	"context"
	"errors"
	"net/http"

	"github.com/hashicorp/consul/api"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/consulclient"
	"github.com/svcbridge/svcbridge/kube"
)

const (
	// maxConnections covers the blocking queries, the dump, the readers and a few confirmations.
	maxConnections = 12

	fixServiceACL = `give the token service_prefix "" { policy = "read" }`
	fixNodeACL    = `give the token node_prefix "" { policy = "read" }`
)

// Consul gives a token without permissions an empty answer and no error. A real catalog is never empty,
// because it lists Consul's own servers, so an empty answer is treated as an error.
var (
	errNoServices = errors.New("the catalog shows no service at all, which is what a token without permissions gets; " +
		fixServiceACL)
	errNoNodes = errors.New("the catalog shows no node at all, and so no instances; " + fixNodeACL)
)

var errBadFilter = errors.New("--consul-filter is refused by Consul")

// client makes the reads that the controller needs.
type client struct {
	*consulclient.Client
	filter string
}

type query = consulclient.Query

func newClient(opts *options) (*client, error) {
	connection, err := opts.connection.Connect(maxConnections)
	return &client{connection, opts.filter}, err
}

func (c *client) services(ctx context.Context, q query) (listing, uint64, error) {
	services, index, err := consulclient.Read(ctx, c.Client, "services", q, c.API.Catalog().Services)
	if err == nil && len(services.Value) == 0 {
		err = errNoServices
	}
	return newListing(services.Value, services.ACLFiltered), index, err
}

func (c *client) nodes(ctx context.Context, q query) (consulclient.Result[[]*api.Node], uint64, error) {
	nodes, index, err := consulclient.Read(ctx, c.Client, "nodes", q, c.API.Catalog().Nodes)
	if err == nil && len(nodes.Value) == 0 {
		err = errNoNodes
	}
	return nodes, index, err
}

// servers reads the instances of the service under which Consul lists its own servers.
func (c *client) servers(ctx context.Context) (sets.Set[serverID], error) {
	instances, _, err := consulclient.Read(ctx, c.Client, "servers", query{},
		func(options *api.QueryOptions) ([]*api.CatalogService, *api.QueryMeta, error) {
			return c.API.Catalog().Service(name, "", options)
		})
	servers := sets.New[serverID]()
	for _, instance := range instances.Value {
		if instance != nil && instance.ServiceID == name {
			servers.Insert(serverID{instance.ID, instance.CreateIndex})
		}
	}
	return servers, err
}

func (c *client) checks(ctx context.Context, q query) (api.HealthChecks, uint64, error) {
	checks, index, err := consulclient.Read(ctx, c.Client, "checks", q,
		func(options *api.QueryOptions) (api.HealthChecks, *api.QueryMeta, error) {
			return c.API.Health().State(api.HealthAny, options)
		})
	return checks.Value, index, err
}

// dump reads the route that Consul's web interface lists nodes with.
func (c *client) dump(ctx context.Context) (dump, error) {
	type node struct {
		// PeerName is set on a node of another cluster, whose instances are not synced.
		PeerName string
		Services []struct {
			Service     string
			ModifyIndex uint64
		}
	}
	// The read is consistent, so that it is no older than the answer that told of the write.
	nodes, _, err := consulclient.Read(ctx, c.Client, "dump", query{Consistent: true},
		func(options *api.QueryOptions) (nodes []node, _ *api.QueryMeta, _ error) {
			meta, err := c.API.Raw().Query("/v1/internal/ui/nodes", &nodes, options)
			return nodes, meta, err
		})
	versions := dump{}
	for _, node := range nodes.Value {
		if node.PeerName != "" {
			continue
		}
		for _, instance := range node.Services {
			service := fold(instance.Service)
			versions[service] = versions[service].with(instance.ModifyIndex)
		}
	}
	return versions, err
}

// instances reads the instances of a service that match --consul-filter.
func (c *client) instances(ctx context.Context, name string, q query) (*service, error) {
	if !isReadable(name) {
		return &service{read: true}, nil // The planner reports the name.
	}
	svc, err := c.matching(ctx, name, c.filter, q)
	status, refused := errors.AsType[consulclient.StatusError](err)
	refused = refused && (status.Code == http.StatusBadRequest || status.Code == http.StatusInternalServerError)
	if c.filter == "" || !refused && (err != nil || !svc.showsNothing()) {
		return svc, err
	}
	// The answer is empty or an error. A read without the filter shows whether the filter is the cause.
	all, err := c.matching(ctx, name, "", q)
	switch {
	case err != nil:
		return nil, err
	case refused:
		return nil, kube.Errorf("%w: %s", errBadFilter, status.Text()).
			WithFix("correct the expression, which is like %s", exampleFilter)
	}
	svc.excluded, svc.aclFiltered, svc.version = !all.showsNothing(), all.aclFiltered, all.version
	return svc, nil
}

func (c *client) matching(ctx context.Context, name, filter string, q query) (*service, error) {
	entries, _, err := consulclient.Read(ctx, c.Client, "instances", q,
		func(options *api.QueryOptions) ([]*api.ServiceEntry, *api.QueryMeta, error) {
			options.Filter = filter
			return c.API.Health().Service(name, "", false, options)
		})
	return newService(entries.Value, entries.ACLFiltered), err
}
