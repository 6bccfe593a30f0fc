// Package kube is svcbridge's side of the Kubernetes API: clients, informers,
// remotes and their health, leader election, and the writer, which is the only
// code in the daemon that changes Services and EndpointSlices.
package kube

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/svcbridge/svcbridge/metrics"
)

// Limits bound the request rate of one client.
type Limits struct {
	QPS   float32
	Burst int
}

// DefaultLimits are high enough that the API server is the limit.
var DefaultLimits = Limits{QPS: 5000, Burst: 5000}

// Client talks protobuf to one API server, over connections of its own.
type Client struct {
	Clientset
	// Config and HTTP build clients for custom resources that share this one's
	// connections, rate limit and metrics. Config asks for JSON.
	Config *rest.Config
	HTTP   *http.Client

	dialer *connrotation.Dialer
}

// NewClient returns a client whose requests are counted under the name cluster.
func NewClient(cluster string, base *rest.Config, limits Limits) (*Client, error) {
	// With a dialer of its own, client-go doesn't share the connection with
	// other clients of the same server.
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 15 * time.Second}).DialContext)
	config := rest.CopyConfig(base)
	config.Dial = dialer.DialContext
	config.UserAgent = "svcbridge"
	config.RateLimiter = newLimiter(limits)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return reportBusy{countRequests{cluster, next}} })

	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("set up the connection to %s: %w", cluster, err)
	}
	protobuf := rest.CopyConfig(config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	protobuf.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	clientset, err := newClientset(protobuf, httpClient)
	if err != nil {
		return nil, fmt.Errorf("set up the client for %s: %w", cluster, err)
	}
	return &Client{Clientset: clientset, Config: config, HTTP: httpClient, dialer: dialer}, nil
}

// Connect returns a client for work that waits for each answer, and for no
// longer than timeout.
func Connect(cluster string, base *rest.Config, timeout time.Duration) (*Client, error) {
	config := rest.CopyConfig(base)
	config.Timeout = timeout
	return NewClient(cluster, config, DefaultLimits)
}

// Close ends the client's connections.
func (c *Client) Close() { c.dialer.CloseAll() }

type countRequests struct {
	cluster string
	next    http.RoundTripper
}

func (c countRequests) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.next.RoundTrip(req)
	verb, code := req.Method, "error"
	if strings.Contains(req.URL.RawQuery, "watch=true") {
		verb = "WATCH"
	}
	if err == nil {
		code = strconv.Itoa(resp.StatusCode)
	}
	// A request that we abandoned says nothing about the server, and counting
	// it could bring back the series of a remote that was just removed.
	if req.Context().Err() != context.Canceled {
		metrics.APIRequests.WithLabelValues(c.cluster, verb, code).Inc()
	}
	return resp, err
}

type bulkKey struct{}

// AsBulk marks the requests made with the returned context as not urgent.
func AsBulk(ctx context.Context) context.Context {
	return context.WithValue(ctx, bulkKey{}, true)
}

func isBulk(ctx context.Context) bool { return ctx.Value(bulkKey{}) != nil }

// limiter is a token bucket in which only one bulk request at a time may hold
// a place in line. A live request thus waits behind one at most, and bulk work
// still gets its turn.
type limiter struct {
	flowcontrol.RateLimiter
	bulkPlace chan struct{}
}

func newLimiter(limits Limits) limiter {
	return limiter{flowcontrol.NewTokenBucketRateLimiter(limits.QPS, limits.Burst), make(chan struct{}, 1)}
}

func (l limiter) Wait(ctx context.Context) error {
	if isBulk(ctx) {
		select {
		case l.bulkPlace <- struct{}{}:
			defer func() { <-l.bulkPlace }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return l.RateLimiter.Wait(ctx)
}
