package link

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
)

// This file has what a link and a hub's member have in common.

// Options apply to all the credentials that one command makes or removes.
type Options struct {
	// Secret holds each daemon's kubeconfigs.
	Secret cache.ObjectName
	// Timeout bounds each request, and the wait for a new token.
	Timeout time.Duration
	// DryRun makes a removal only say what it would delete.
	DryRun bool
	// Rotate replaces the stored tokens.
	Rotate bool
	// RevokeTimeout bounds the wait for an old token to fall out of use.
	RevokeTimeout time.Duration
	// OnWait is called once, when that wait begins.
	OnWait func()

	waiting sync.Once
	// dialer, if set, stands in for real connections.
	dialer func(*rest.Config) (*kube.Client, dynamic.Interface, error)
}

// connection is the way by which the daemon of the cluster to logs in to the cluster from.
type connection struct {
	*Options
	to, from *Cluster
	// tokenNamespace has the account and its tokens, in the cluster from.
	tokenNamespace string
	// keyIn returns the kubeconfig's key in the daemon's Secret.
	keyIn func(*corev1.Secret) (key string, exists bool)
	// probe makes requests that the account must be allowed.
	probe func(context.Context, *kube.Client) error
}

// dial returns the clients of a cluster. It makes no request.
func (o *Options) dial(name string, config *rest.Config) (*kube.Client, dynamic.Interface, error) {
	if o.dialer != nil {
		return o.dialer(config)
	}
	client, err := kube.Connect(name, config, o.Timeout)
	if err != nil {
		return nil, nil, err
	}
	objects, err := dynamic.NewForConfigAndClient(client.Config, client.HTTP)
	return client, objects, err
}

// connect marks the clusters that can't be reached or fail the check as unusable.
func (o *Options) connect(ctx context.Context, clusters []*Cluster, check func(*Cluster) error) (disconnect func()) {
	errs := inParallel(clusters, func(c *Cluster) error {
		if err := c.connect(ctx, o); err != nil {
			return err
		}
		return check(c)
	})
	for i, c := range clusters {
		c.unusable = errs[i]
	}
	return func() {
		for _, c := range clusters {
			c.close()
		}
	}
}

func (o *Options) announceWait() { o.waiting.Do(o.OnWait) }
