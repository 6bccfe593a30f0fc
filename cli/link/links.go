package link

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
)

// Links are the links that one command makes or removes.
type Links struct {
	Pairs []Pair
	// Mesh moves a link from the shared token of manifests/remote to a token of its own.
	Mesh bool
	// Secret holds each daemon's kubeconfigs.
	Secret cache.ObjectName
	// Timeout bounds each request, and the wait for a new token.
	Timeout time.Duration
	// DryRun makes Remove only say what it would delete.
	DryRun bool

	// The rest is for Make.

	Nodes, Rotate bool
	// Projected makes the daemon log in with tokens of its own ServiceAccount.
	Projected bool
	// ServiceAccount is "" for that of the existing link, or else DefaultServiceAccount.
	ServiceAccount string
	// RevokeTimeout bounds the wait for an old token to fall out of use.
	RevokeTimeout time.Duration
	// OnWait is called once, when that wait begins.
	OnWait func()

	waiting sync.Once
	// dialer, if set, stands in for real connections.
	dialer func(*rest.Config) (*kube.Client, dynamic.Interface, error)
}

// dial returns the clients of a cluster. It makes no request.
func (s *Links) dial(name string, config *rest.Config) (*kube.Client, dynamic.Interface, error) {
	if s.dialer != nil {
		return s.dialer(config)
	}
	client, err := kube.Connect(name, config, s.Timeout)
	if err != nil {
		return nil, nil, err
	}
	objects, err := dynamic.NewForConfigAndClient(client.Config, client.HTTP)
	return client, objects, err
}

// Pair is a cluster with a daemon, and one that this daemon reads.
type Pair struct{ To, From *Cluster }

// Make creates or updates the links. One that fails doesn't stop the others.
func (s *Links) Make(ctx context.Context) Report {
	defer s.connect(ctx, func(c *Cluster) error {
		c.readDeployments(ctx, s.Secret.Namespace)
		if !slices.ContainsFunc(s.Pairs, func(p Pair) bool { return p.To == c }) {
			return nil
		}
		return c.checkInstalled(ctx, s.Secret.Namespace)
	})()
	return s.each(func(l link, result *Result) error {
		if err := cmp.Or(l.to.unusable, l.from.unusable); err != nil {
			return err
		}
		return l.make(ctx, result)
	})
}

// Remove takes the links away, at each end that can be reached.
func (s *Links) Remove(ctx context.Context) Report {
	defer s.connect(ctx, func(*Cluster) error { return nil })()
	return s.each(func(l link, result *Result) error { return l.remove(ctx, result) })
}

func (s *Links) clusters() (all []*Cluster) {
	for _, pair := range s.Pairs {
		for _, c := range []*Cluster{pair.To, pair.From} {
			if c.Config != nil && !slices.Contains(all, c) {
				all = append(all, c)
			}
		}
	}
	return all
}

// connect marks the clusters that can't be reached or fail the check as unusable.
func (s *Links) connect(ctx context.Context, check func(*Cluster) error) (disconnect func()) {
	clusters := s.clusters()
	errs := inParallel(clusters, func(c *Cluster) error {
		if err := c.connect(ctx, s); err != nil {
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

func (s *Links) each(do func(link, *Result) error) Report {
	return Report{Links: inParallel(s.Pairs, func(pair Pair) Result {
		result := Result{
			Reader: pair.To.Name, Name: pair.From.Name, Secret: s.Secret.String(), Change: Failed,
			context: pair.To.Context, namespace: s.Secret.Namespace,
		}
		if err := do(s.link(pair), &result); err != nil {
			result.Error = kube.Redact(err)
		}
		return result
	})}
}

func (s *Links) announceWait() { s.waiting.Do(s.OnWait) }

// inParallel needs no limit: of the links of a mesh, each cluster serves only its own.
func inParallel[In, Out any](inputs []In, do func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	var running sync.WaitGroup
	for i, input := range inputs {
		running.Go(func() { outputs[i] = do(input) })
	}
	running.Wait()
	return outputs
}
