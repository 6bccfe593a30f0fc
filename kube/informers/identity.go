package informers

import (
	"context"
	"errors"
	"sync/atomic"
)

var errReplaced = errors.New("another cluster now answers at this address")

// identity makes sure that all caches of a remote hold objects of one cluster,
// and that this is not the local one.
type identity struct {
	// read returns the cluster's ID, or "" if that can't be known.
	read func(context.Context) (string, error)

	id atomic.Pointer[string]
	// replaced is true once another cluster has answered. The caches are then useless, and
	// the owner must make a new Cluster.
	replaced atomic.Bool
}

// check fails if another cluster answers than before. It is called before every list and
// every resumed watch. With a nil identity it always succeeds.
func (i *identity) check(ctx context.Context) error {
	if i == nil {
		return nil
	}
	id, err := i.read(ctx)
	if err != nil {
		return err
	}
	return i.observe(id)
}

func (i *identity) observe(id string) error {
	if id != "" && !i.id.CompareAndSwap(nil, &id) && *i.id.Load() != id {
		i.replaced.Store(true)
	}
	if i.replaced.Load() {
		return errReplaced
	}
	return nil
}

// Identify sets the function that reads the cluster's ID before every list and every
// resumed watch. If read fails, so does that request.
func (c *Cluster) Identify(read func(context.Context) (string, error)) {
	c.identity = &identity{read: read}
}

// Replaced reports whether another cluster now answers in place of the one that was cached.
func (c *Cluster) Replaced() bool { return c.identity != nil && c.identity.replaced.Load() }

// ID tells a remote cluster from any other that has had its name. It is "" for
// the local cluster, and if the account may not read the Service default/kubernetes.
func (c *Cluster) ID() string {
	if c.identity == nil || c.identity.id.Load() == nil {
		return ""
	}
	return *c.identity.id.Load()
}
