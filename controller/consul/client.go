package consul

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/svcbridge/svcbridge/metrics"
)

const (
	// blockingWait is how long a blocking query waits. It also bounds how late we notice a change
	// of the token's rights or an index that has gone backwards, since neither wakes a query.
	blockingWait = 15 * time.Second
	// answerTimeout is how long an answer may take, in addition to the blocking wait.
	answerTimeout = 10 * time.Second
	// maxConnections covers the blocking queries, the readers and a few
	// confirmations. An agent allows 200 for each client address.
	maxConnections = 12
	// Over HTTPS all requests share one HTTP/2 connection, and a request's timeout doesn't close
	// it. So a connection that is silent for pingAfter is pinged, and is replaced unless it
	// answers within pingTimeout.
	pingAfter, pingTimeout = 10 * time.Second, 5 * time.Second

	// legacyTokenVariable is where consul-k8s looks for the token.
	legacyTokenVariable = "CONSUL_ACL_TOKEN"

	cureServiceRights = `give the token service_prefix "" { policy = "read" }`
	cureNodeRights    = `give the token node_prefix "" { policy = "read" }`
)

// Consul gives a token without rights an empty answer and no error. A real catalog is never empty,
// because it lists Consul's own servers, so an empty answer is treated as an error.
var (
	errNoServices = errors.New("the catalog shows no service at all, which is what a token without rights gets; " + cureServiceRights)
	errNoNodes    = errors.New("the catalog shows no node at all, and so no instances; " + cureNodeRights)
	errNoLeader   = errors.New("the servers have no leader, so the answer may be out of date")
)

var errBadFilter = errors.New("--consul-filter is refused by Consul")

// client makes the four reads that the controller needs.
type client struct {
	api       *api.Client
	http      *http.Client
	tokenFile string
	filter    string
}

// query holds the options of one read. With the zero value, Consul answers at once.
type query struct {
	// after, if set, blocks until the answer is newer than this index.
	after      uint64
	consistent bool
}

// checkAddress validates an agent's address. Its errors don't quote the address, which may hold a
// password.
func checkAddress(address string) error {
	if address == "" || strings.HasPrefix(address, "unix://") {
		return nil
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	switch u, err := url.Parse(address); {
	case err != nil || u.Host == "" || u.RawQuery != "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("this is not an agent's address; write host:port, http://host:port, https://host:port or unix://PATH")
	case u.User != nil:
		return errors.New("the address can't hold credentials; put them in $" + api.HTTPAuthEnvName)
	}
	return nil
}

// checkBooleanVariables refuses a value that is not a boolean. Consul's library would read it as
// false, and so turn off TLS or the check of the server's certificate.
func checkBooleanVariables() error {
	for _, variable := range []string{api.HTTPSSLEnvName, api.HTTPSSLVerifyEnvName} {
		if text := os.Getenv(variable); text != "" {
			if _, err := strconv.ParseBool(text); err != nil {
				return fmt.Errorf("$%s: %.40q is not a boolean; write true or false, with no space or line break around it", variable, text)
			}
		}
	}
	return nil
}

func newClient(opts *options) (*client, error) {
	config := api.DefaultConfig()
	config.Address = strings.TrimSuffix(cmp.Or(opts.address, config.Address), "/")
	if err := checkAddress(config.Address); err != nil {
		return nil, fmt.Errorf("$%s: %w", api.HTTPAddrEnvName, err)
	}
	config.Datacenter = opts.datacenter
	config.Namespace, config.Partition = scopeVariable(api.HTTPNamespaceEnvName), scopeVariable(api.HTTPPartitionEnvName)
	config.Token = strings.TrimSpace(cmp.Or(config.Token, os.Getenv(legacyTokenVariable)))
	config.Transport.MaxConnsPerHost, config.Transport.MaxIdleConnsPerHost = maxConnections, maxConnections
	config.Transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}
	official, err := api.NewClient(config)
	if err != nil {
		return nil, fmt.Errorf("%w; correct the CONSUL_* variables", err)
	}
	// Don't follow redirects, because the token would be sent to the new location. An agent
	// redirects the request for a service with a name like "../x".
	config.HttpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client{api: official, http: config.HttpClient, tokenFile: config.TokenFile, filter: opts.filter}, nil
}

func (c *client) close() { c.http.CloseIdleConnections() }

func (c *client) services(ctx context.Context, q query) (listing, uint64, error) {
	services, index, err := read(ctx, c, "services", q, c.api.Catalog().Services)
	if err == nil && len(services.value) == 0 {
		err = errNoServices
	}
	return newListing(services.value, services.aclFiltered), index, err
}

func (c *client) nodes(ctx context.Context, q query) (result[[]*api.Node], uint64, error) {
	nodes, index, err := read(ctx, c, "nodes", q, c.api.Catalog().Nodes)
	if err == nil && len(nodes.value) == 0 {
		err = errNoNodes
	}
	return nodes, index, err
}

func (c *client) checks(ctx context.Context, q query) (api.HealthChecks, uint64, error) {
	checks, index, err := read(ctx, c, "checks", q, func(options *api.QueryOptions) (api.HealthChecks, *api.QueryMeta, error) {
		return c.api.Health().State(api.HealthAny, options)
	})
	return checks.value, index, err
}

// instances reads the instances of a service that match --consul-filter.
func (c *client) instances(ctx context.Context, name string, q query) (*service, error) {
	if !isReadable(name) {
		return &service{read: true}, nil // The planner reports the name.
	}
	svc, err := c.matching(ctx, name, c.filter, q)
	status, refused := errors.AsType[statusError](err)
	refused = refused && (status.code == http.StatusBadRequest || status.code == http.StatusInternalServerError)
	if c.filter == "" || !refused && (err != nil || !svc.showsNothing()) {
		return svc, err
	}
	// The answer is empty or an error. A read without the filter shows whether the filter is the cause.
	all, err := c.matching(ctx, name, "", q)
	switch {
	case err != nil:
		return nil, err
	case refused:
		return nil, fmt.Errorf("%w: %s; correct the expression, which is like %s", errBadFilter, status.text, exampleFilter)
	}
	svc.excluded, svc.aclFiltered = !all.showsNothing(), all.aclFiltered
	return svc, nil
}

func (c *client) matching(ctx context.Context, name, filter string, q query) (*service, error) {
	entries, _, err := read(ctx, c, "instances", q, func(options *api.QueryOptions) ([]*api.ServiceEntry, *api.QueryMeta, error) {
		options.Filter = filter
		return c.api.Health().Service(name, "", false, options)
	})
	return newService(entries.value, entries.aclFiltered), err
}

// result is the answer to one read.
type result[T any] struct {
	value T
	// aclFiltered is true if Consul says that the token's ACLs removed something from value. Consul
	// says so from version 1.11, and never to a caller without a token.
	aclFiltered bool
}

// statusError is an answer with a status other than 200.
type statusError struct {
	code int
	text string
}

func (e statusError) Error() string { return fmt.Sprintf("status %d: %s", e.code, e.text) }

// newStatusError leaves out a body that is HTML, as a redirect's or a proxy's error page is.
func newStatusError(status api.StatusError) statusError {
	text := strings.Join(strings.Fields(status.Body), " ")
	if text == "" || text[0] == '<' {
		text = http.StatusText(status.Code)
	}
	return statusError{status.Code, fmt.Sprintf("%.200s", text)}
}

// read makes one request, and returns the answer and its index.
func read[T any](ctx context.Context, c *client, endpoint string, q query, get func(*api.QueryOptions) (T, *api.QueryMeta, error)) (answer result[T], index uint64, err error) {
	options := &api.QueryOptions{WaitIndex: q.after, RequireConsistent: q.consistent}
	if options.Token, err = c.rotatedToken(); err != nil {
		return answer, 0, err
	}
	if q.after > 0 {
		options.WaitTime = blockingWait
	}
	// Consul adds up to a sixteenth to the wait.
	ctx, cancel := context.WithTimeout(ctx, options.WaitTime+options.WaitTime/16+answerTimeout)
	defer cancel()
	value, meta, err := get(options.WithContext(ctx))

	code, cure := "200", ""
	if status, ok := errors.AsType[api.StatusError](err); ok {
		code = strconv.Itoa(status.Code)
		err = newStatusError(status)
		if status.Code == http.StatusForbidden {
			cure = "; put a valid token in $CONSUL_HTTP_TOKEN or $CONSUL_HTTP_TOKEN_FILE"
		} else if status.Code/100 == 3 {
			cure = "; redirects are not followed, so give --consul-address the agent's own address and scheme"
		}
	} else if err != nil {
		code, cure = "error", "; check that Consul is up at --consul-address, and for TLS $CONSUL_CACERT"
	} else if !meta.KnownLeader {
		err = errNoLeader
	}
	metrics.ConsulRequests.WithLabelValues(endpoint, code).Inc()
	if err != nil {
		return answer, 0, fmt.Errorf("read Consul's %s: %w%s", endpoint, err, cure)
	}
	// Return at least 1, because a query that waits on index 0 doesn't block.
	return result[T]{value, meta.ResultsFilteredByACLs}, max(meta.LastIndex, 1), nil
}

// rotatedToken returns the present content of the token file, or "" if no token file is
// configured.
func (c *client) rotatedToken() (string, error) {
	if c.tokenFile == "" {
		return "", nil
	}
	content, err := os.ReadFile(c.tokenFile)
	if err != nil {
		return "", fmt.Errorf("read $%s: %w", api.HTTPTokenFileEnvName, err)
	}
	// Refuse an empty token: the read would be anonymous, and might show only part of the catalog.
	token := strings.TrimSpace(string(content))
	if token == "" {
		return "", fmt.Errorf("the token file %s is empty; write a token to it, or unset $%s", c.tokenFile, api.HTTPTokenFileEnvName)
	}
	return token, nil
}
