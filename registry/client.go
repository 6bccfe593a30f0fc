package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
)

// DefaultNamespace holds the Leases unless [New] is given another.
const DefaultNamespace = "discovery"

// ErrNotFound means that no live instance has the name and the tags.
var ErrNotFound = errors.New("no live instance")

// A Client uses the registry in one namespace. It is safe for concurrent use
// and needs no closing.
type Client struct {
	leases    coordinationclient.LeaseInterface
	namespace string
}

// New returns a client for the registry in namespace, or in [DefaultNamespace]
// if that is empty. It sends no request.
//
// Unless config sets a rate limit there is none: behind client-go's default of
// 5 requests a second, a burst of queries would starve the renewals.
func New(config *rest.Config, namespace string) (*Client, error) {
	if config == nil {
		return nil, errors.New("invalid config: must not be nil")
	}
	namespace = cmp.Or(namespace, DefaultNamespace)
	if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
		return nil, fmt.Errorf("invalid namespace %q: %s", namespace, strings.Join(problems, "; "))
	}
	config = rest.CopyConfig(config)
	config.QPS = cmp.Or(config.QPS, -1)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dateReader{next} })
	api, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("invalid config: %w", err)
	}
	return &Client{leases: api.Leases(namespace), namespace: namespace}, nil
}

// Query returns the live instances of a service that have all the tags, ordered by ID.
// Finding none is not an error. Malformed Leases are skipped.
//
// The server reports times in whole seconds, which are rounded in the instance's favour.
// An instance that died can thus be returned for up to 2 s beyond its TTL.
func (c *Client) Query(ctx context.Context, name string, tags []string) ([]Instance, error) {
	v, err := c.serviceView(name, tags)
	if err != nil {
		return nil, err
	}
	if _, err := v.list(ctx); err != nil {
		return nil, err
	}
	return v.instances(), nil
}

// GetEndpointAddress returns host:port of one of the instances that
// [Client.Query] finds, chosen at random, or an error that wraps [ErrNotFound].
// Each call asks the API server; on a hot path use [Client.Watch].
func (c *Client) GetEndpointAddress(ctx context.Context, name string, tags []string) (string, error) {
	found, err := c.Query(ctx, name, tags)
	switch {
	case err != nil:
		return "", err
	case len(found) > 0:
		return found[rand.IntN(len(found))].HostPort(), nil
	case len(tags) > 0:
		return "", fmt.Errorf("%w of %q with tags %q in namespace %s", ErrNotFound, name, tags, c.namespace)
	default:
		return "", fmt.Errorf("%w of %q in namespace %s", ErrNotFound, name, c.namespace)
	}
}

// dateKey is the context key of a *time.Time that receives the Date header of
// the response. Typed clients offer no other way to read a header.
type dateKey struct{}

type dateReader struct{ next http.RoundTripper }

func (d dateReader) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := d.next.RoundTrip(req)
	if date, ok := req.Context().Value(dateKey{}).(*time.Time); ok && err == nil {
		*date, _ = http.ParseTime(resp.Header.Get("Date")) // The date stays zero if the header is missing.
	}
	return resp, err
}

// WrappedRoundTripper lets client-go reach the transport underneath.
func (d dateReader) WrappedRoundTripper() http.RoundTripper { return d.next }

// sleep waits for d, and returns the context's error if that ends first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
