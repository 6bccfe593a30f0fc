package consulclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/metrics"
)

const (
	// blockingWait is how long a blocking query waits. It also bounds how late we notice a change
	// of the token's permissions or an index that has gone backwards, since neither wakes a query.
	blockingWait = 15 * time.Second
	// answerTimeout is how long an answer may take, in addition to the blocking wait.
	answerTimeout = 10 * time.Second
	// Over HTTPS all requests share one HTTP/2 connection, and a request's timeout doesn't close
	// it. So a connection that is silent for pingAfter is pinged, and is replaced unless it
	// answers within pingTimeout.
	pingAfter, pingTimeout = 10 * time.Second, 5 * time.Second

	// legacyTokenVariable is where consul-k8s looks for the token.
	legacyTokenVariable = "CONSUL_ACL_TOKEN"
)

var errNoLeader = errors.New("the servers have no leader, so the answer may be out of date")

// Client talks to one agent, over connections of its own. Make each request of API through Read or
// Write, which add the token and the timeout, and count it.
type Client struct {
	API       *api.Client
	http      *http.Client
	tokenFile string
	// session is nil without --consul-auth-method.
	session *session
}

// Connect returns a client that opens at most that many connections; an agent allows 200 for each
// client address. It makes no request.
func (o *Options) Connect(connections int) (*Client, error) {
	config := api.DefaultConfig()
	config.Address = strings.TrimSuffix(cmp.Or(o.address, config.Address), "/")
	if err := checkAddress(config.Address); err != nil {
		return nil, fmt.Errorf("$%s: %w", api.HTTPAddrEnvName, err)
	}
	config.Datacenter, config.Namespace, config.Partition = o.Datacenter, Namespace(), Partition()
	config.Token = strings.TrimSpace(cmp.Or(config.Token, os.Getenv(legacyTokenVariable)))
	config.Transport.MaxConnsPerHost, config.Transport.MaxIdleConnsPerHost = connections, connections
	config.Transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}
	if err := checkFiles(config); err != nil {
		return nil, fmt.Errorf("a CONSUL_* variable: %w", err)
	}
	official, err := api.NewClient(config)
	if err != nil {
		return nil, fmt.Errorf("%w; correct the CONSUL_* variables", err)
	}
	// Don't follow redirects, because the token would be sent to the new location. An agent
	// redirects the request for a service with a name like "../x".
	config.HttpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c := &Client{API: official, http: config.HttpClient, tokenFile: config.TokenFile}
	if o.login.method != "" {
		c.session = &session{loginOptions: o.login, acl: official.ACL()}
	}
	return c, nil
}

// checkFiles looks at the files that Consul's library is about to read. It would wait for ever on a
// named pipe, and read a file of any size.
func checkFiles(config *api.Config) error {
	tls := config.TLSConfig
	paths := []string{config.TokenFile, tls.CAFile, tls.CertFile, tls.KeyFile}
	if tls.CAFile == "" && tls.CAPath != "" {
		// The library makes the same walk, and reports a folder that can't be listed.
		_ = filepath.WalkDir(tls.CAPath, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				paths = append(paths, path)
			}
			return nil
		})
	}
	return kube.CheckFiles(kube.MaxFileSize, paths...)
}

// Close logs out, if the client has logged in, and ends its connections.
func (c *Client) Close() {
	if c.session != nil {
		c.session.logOut()
	}
	c.http.CloseIdleConnections()
}

// Query holds the options of one read. With the zero value, Consul answers at once.
type Query struct {
	// After, if set, blocks until the answer is newer than this index.
	After      uint64
	Consistent bool
}

// Result is the answer to one read.
type Result[T any] struct {
	Value T
	// ACLFiltered is true if Consul says that the token's ACLs removed something from Value. Consul
	// says so from version 1.11, and never to a caller without a token.
	ACLFiltered bool
}

// Read makes one request, and returns the answer and its index. endpoint names what is read, in
// errors and in the metrics.
func Read[T any](
	ctx context.Context, c *Client, endpoint string, q Query, get func(*api.QueryOptions) (T, *api.QueryMeta, error),
) (answer Result[T], index uint64, _ error) {
	options := api.QueryOptions{WaitIndex: q.After, RequireConsistent: q.Consistent}
	if q.After > 0 {
		options.WaitTime = blockingWait
	}
	var meta *api.QueryMeta
	// Consul adds up to a sixteenth to the wait.
	err := c.do(ctx, endpoint, options.WaitTime+options.WaitTime/16,
		func(ctx context.Context, token string) (err error) {
			options.Token = token
			answer.Value, meta, err = get(options.WithContext(ctx))
			return err
		})
	if err == nil && !meta.KnownLeader {
		err = errNoLeader
	}
	if err != nil {
		return Result[T]{}, 0, fmt.Errorf("read Consul's %s: %w", endpoint, err)
	}
	answer.ACLFiltered = meta.ResultsFilteredByACLs
	// Return at least 1, because a query that waits on index 0 doesn't block.
	return answer, max(meta.LastIndex, 1), nil
}

// Write makes one request that is not a query of the catalog.
func (c *Client) Write(ctx context.Context, endpoint string, send func(*api.WriteOptions) error) error {
	return c.do(ctx, endpoint, 0, func(ctx context.Context, token string) error {
		return send((&api.WriteOptions{Token: token}).WithContext(ctx))
	})
}

// do makes a request with the present token. If Consul has forgotten the token of a login, as
// after its expiry or a restore, the request is repeated once with a new one.
func (c *Client) do(
	ctx context.Context, endpoint string, wait time.Duration, request func(ctx context.Context, token string) error,
) error {
	for repeated := false; ; repeated = true {
		token, err := c.token(ctx)
		if err != nil {
			return err
		}
		err = attempt(ctx, endpoint, wait, func(ctx context.Context) error { return request(ctx, token) })
		if c.session != nil && err == nil {
			c.session.markAccepted(token)
		}
		if c.session == nil || repeated || !isUnknownToken(err) || !c.session.dropIfGone(ctx, token) {
			return c.withFix(err)
		}
	}
}

// attempt makes one request with a timeout, and counts it.
func attempt(ctx context.Context, endpoint string, wait time.Duration, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, wait+answerTimeout)
	defer cancel()
	err, code := request(ctx), "200"
	if status, ok := errors.AsType[api.StatusError](err); ok {
		err, code = StatusError(status), strconv.Itoa(status.Code)
	} else if err != nil {
		err = fmt.Errorf("%w; check that Consul is up at --consul-address, and for TLS $CONSUL_CACERT", err)
		code = "error"
	}
	metrics.ConsulRequests.WithLabelValues(endpoint, code).Inc()
	return err
}

func (c *Client) withFix(err error) error {
	switch status, _ := errors.AsType[StatusError](err); {
	case isUnknownToken(err) && c.session != nil:
		return kube.Errorf("%w: the login has worked, but its token is local to another datacenter or has not "+
			"been replicated yet", err).
			WithFix("make --consul-auth-datacenter the datacenter that is used, or give the auth method global " +
				"tokens and check that they are replicated")
	case status.Code == http.StatusForbidden && c.session != nil:
		return fmt.Errorf("%w; give the role of the auth method's binding rule that permission", err)
	case status.Code == http.StatusForbidden:
		return fmt.Errorf("%w; put a valid token in $CONSUL_HTTP_TOKEN or $CONSUL_HTTP_TOKEN_FILE", err)
	case status.Code/100 == 3:
		return fmt.Errorf("%w; redirects are not followed, so give --consul-address the agent's own address and scheme",
			err)
	}
	return err
}

// StatusError is an answer with a status other than 200.
type StatusError api.StatusError

func (e StatusError) Error() string { return fmt.Sprintf("status %d: %s", e.Code, e.Text()) }

// Text returns the start of the body. It leaves out a body that is HTML, as a redirect's or a
// proxy's error page is.
func (e StatusError) Text() string {
	text := strings.Join(strings.Fields(e.Body), " ")
	if text == "" || text[0] == '<' {
		text = http.StatusText(e.Code)
	}
	return fmt.Sprintf("%.200s", text)
}
