package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync"

	"github.com/hashicorp/consul/api"
	"k8s.io/apimachinery/pkg/util/version"
)

// ConsulOptions describe an agent. The zero value is open and speaks plain HTTP.
type ConsulOptions struct {
	// ACL denies whatever a token's policy doesn't allow.
	ACL bool
	// TLS serves HTTPS alone.
	TLS bool
	// Datacenter, if set, replaces dc1 and turns on DNS and the port for other datacenters.
	Datacenter string
	// Join is an agent with a Datacenter of its own, which this one connects to.
	Join *Consul
}

// A Consul is a development agent on loopback. It keeps nothing on disk.
type Consul struct {
	URL string
	// CAFile is set with TLS, and the management Token with ACLs.
	CAFile, Token string
	// Client has every right.
	Client *api.Client
	// DNS is the address of the agent's DNS server, which needs a Datacenter.
	DNS string

	space                      *workspace
	port, serverPort, serfPort *Port
	wanPort, dnsPort           *Port
	keyPair                    *keyPair
	command                    Command

	mu    sync.Mutex
	agent *Process
}

// StartConsul starts an agent and waits until it takes writes.
func StartConsul(ctx context.Context, options ConsulOptions) (*Consul, error) {
	space, err := newWorkspace("consul")
	if err != nil {
		return nil, err
	}
	c := &Consul{space: space}
	if err = c.prepare(ctx, options); err == nil {
		err = c.StartAgent(ctx)
	}
	if err != nil {
		c.Stop()
		return nil, fmt.Errorf("start Consul: %w", err)
	}
	return c, nil
}

// Stop ends the agent and removes its files.
func (c *Consul) Stop() { c.space.close() }

// StartLink puts a link in front of the agent.
func (c *Consul) StartLink() (*Link, error) { return startLink(c.port.Address(), c.keyPair) }

func (c *Consul) prepare(ctx context.Context, options ConsulOptions) error {
	path, err := Program(ctx, "consul")
	if err != nil {
		return err
	}
	if err := c.space.reserve(&c.port, &c.serverPort, &c.serfPort); err != nil {
		return err
	}
	if options.Datacenter != "" {
		if err := c.space.reserve(&c.wanPort, &c.dnsPort); err != nil {
			return err
		}
		c.DNS = c.dnsPort.Address()
	}
	c.URL = "http://" + c.port.Address()
	if options.ACL {
		c.Token = rand.Text()
	}
	if options.TLS {
		pair, err := newKeyPair()
		if err != nil {
			return err
		}
		c.keyPair, c.URL, c.CAFile = &pair, "https://"+c.port.Address(), c.space.path("tls.crt")
		if err := c.space.write(map[string][]byte{"tls.crt": pair.cert, "tls.key": pair.key}); err != nil {
			return err
		}
	}
	args, err := c.agentArgs(ctx, path, options)
	if err != nil {
		return err
	}
	c.command = Command{Path: path, Args: args, Dir: c.space.dir}
	c.Client, err = c.ClientFor(c.Token)
	return err
}

func (c *Consul) agentArgs(ctx context.Context, path string, options ConsulOptions) ([]string, error) {
	ports := fmt.Sprintf("server=%d serf_lan=%d grpc=-1", c.serverPort.Number, c.serfPort.Number)
	args := []string{
		"agent", "-dev", "-node=agent", "-bind=127.0.0.1", "-log-level=info",
		"-hcl=disable_update_check=true connect{enabled=false}",
	}
	if options.Datacenter == "" {
		ports += " serf_wan=-1 dns=-1"
	} else {
		ports += fmt.Sprintf(" serf_wan=%d dns=%d", c.wanPort.Number, c.dnsPort.Number)
		args = append(args, "-datacenter="+options.Datacenter)
	}
	if options.Join != nil {
		args = append(args, "-retry-join-wan="+options.Join.wanPort.Address(), "-retry-interval-wan=1s")
	}
	if c.keyPair == nil {
		ports += fmt.Sprintf(" http=%d", c.port.Number)
	} else {
		ports += fmt.Sprintf(" http=-1 https=%d", c.port.Number)
		args = append(args, `-hcl=cert_file="tls.crt" key_file="tls.key"`)
	}
	if c.Token != "" {
		args = append(args,
			fmt.Sprintf(`-hcl=primary_datacenter="dc1" acl{enabled=true default_policy="deny" tokens{master=%[1]q `+
				`agent=%[1]q}}`, c.Token))
	}
	output, err := Command{Path: path, Args: []string{"version"}}.Output(ctx)
	if err != nil {
		return nil, err
	}
	// Newer agents open one more fixed port, and older ones refuse its name.
	if v, err := version.ParseGeneric(regexp.MustCompile(`\d+\.\d+`).FindString(output)); err != nil ||
		v.AtLeast(version.MajorMinor(1, 14)) {
		ports += " grpc_tls=-1"
	}
	return append(args, "-hcl=ports{"+ports+"}"), nil
}

// ClientFor returns a client that uses the token.
func (c *Consul) ClientFor(token string) (*api.Client, error) {
	return api.NewClient(&api.Config{
		Address: c.URL, Token: token, TLSConfig: api.TLSConfig{CAFile: c.CAFile}, Transport: &http.Transport{},
	})
}

// StartAgent starts the agent, killing it first if it runs. It comes back empty,
// with a low index and no token but the management one.
func (c *Consul) StartAgent(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.agent != nil {
		c.agent.Stop()
	}
	agent, err := c.space.start(c.command)
	if err != nil {
		return err
	}
	c.agent = agent
	return agent.Await(ctx, func(ctx context.Context) error {
		services, _, err := c.Client.Catalog().Services(new(api.QueryOptions).WithContext(ctx))
		if _, listed := services["consul"]; err == nil && !listed {
			return errors.New("the leader has not registered itself")
		}
		if err == nil && c.Token != "" {
			_, _, err = c.Client.ACL().PolicyList(new(api.QueryOptions).WithContext(ctx))
		}
		return err
	})
}

// A ConsulInstance is an entry in the catalog, with one check.
type ConsulInstance struct {
	Service string
	ID      string // default: Service
	Node    string // default: "node"
	// NodeAddress defaults to 192.0.2.1. An empty Address means the node's.
	NodeAddress, Address string
	Port                 int
	Tags                 []string
	// Ports are named ports, which only a [TestConsul.NewerAgent] shows.
	Ports  api.ServicePorts
	Status string // of the check; default: "passing"
}

func (i ConsulInstance) id() string { return cmp.Or(i.ID, i.Service) }

func (i ConsulInstance) node() string { return cmp.Or(i.Node, "node") }

// Register adds or replaces an instance. It writes straight to the catalog, so
// that Consul dials nothing.
func (c *Consul) Register(ctx context.Context, i ConsulInstance) error {
	// The client's own check type has fields that an older agent refuses.
	type check struct{ CheckID, Name, ServiceID, Status string }
	registration := struct {
		Node, Address string
		Service       api.AgentService
		Check         check
	}{
		Node: i.node(), Address: cmp.Or(i.NodeAddress, "192.0.2.1"),
		Service: api.AgentService{ID: i.id(), Service: i.Service, Address: i.Address, Port: i.Port, Tags: i.Tags},
		Check: check{
			CheckID: "service:" + i.id(), Name: "health", ServiceID: i.id(),
			Status: cmp.Or(i.Status, api.HealthPassing),
		},
	}
	if len(i.Ports) > 0 {
		ports, err := json.Marshal(i.Ports)
		if err != nil {
			return err
		}
		registration.Service.Meta = map[string]string{portsMeta: string(ports)}
	}
	_, err := c.Client.Raw().Write("/v1/catalog/register", registration, nil, new(api.WriteOptions).WithContext(ctx))
	return err
}

// Deregister removes an instance.
func (c *Consul) Deregister(ctx context.Context, i ConsulInstance) error {
	_, err := c.Client.Catalog().Deregister(&api.CatalogDeregistration{Node: i.node(), ServiceID: i.id()},
		new(api.WriteOptions).WithContext(ctx))
	return err
}

// DeregisterNode removes a node with all of its instances.
func (c *Consul) DeregisterNode(ctx context.Context, node string) error {
	_, err := c.Client.Catalog().Deregister(&api.CatalogDeregistration{Node: node},
		new(api.WriteOptions).WithContext(ctx))
	return err
}

// A ConsulToken is a token with a policy of its own.
type ConsulToken struct {
	Secret string
	policy api.ACLPolicy
}

// CreateToken makes a token with the rules, which are in HCL.
func (c *Consul) CreateToken(ctx context.Context, rules string) (*ConsulToken, error) {
	options := new(api.WriteOptions).WithContext(ctx)
	policy, _, err := c.Client.ACL().PolicyCreate(&api.ACLPolicy{Name: UniqueName("policy"), Rules: rules}, options)
	if err != nil {
		return nil, fmt.Errorf("create a policy: %w", err)
	}
	token, _, err := c.Client.ACL().TokenCreate(&api.ACLToken{Policies: []*api.ACLTokenPolicyLink{{ID: policy.ID}}},
		options)
	if err != nil {
		return nil, fmt.Errorf("create a token: %w", err)
	}
	return &ConsulToken{Secret: token.SecretID, policy: *policy}, nil
}

// SetRules replaces a token's permissions.
func (c *Consul) SetRules(ctx context.Context, token *ConsulToken, rules string) error {
	policy := token.policy
	policy.Rules = rules
	_, _, err := c.Client.ACL().PolicyUpdate(&policy, new(api.WriteOptions).WithContext(ctx))
	return err
}
