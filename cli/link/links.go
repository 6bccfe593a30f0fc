package link

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/svcbridge/svcbridge/kube"
)

// Links are the links that one command makes or removes.
type Links struct {
	Options
	Pairs []Pair
	// Mesh moves a link from the shared token of manifests/remote to a token of its own.
	Mesh bool

	// The rest is for Make.

	Nodes bool
	// Projected makes the daemon log in with tokens of its own ServiceAccount.
	Projected bool
	// ServiceAccount is "" for that of the existing link, or else DefaultServiceAccount.
	ServiceAccount string
}

// Pair is a cluster with a daemon, and one that this daemon reads.
type Pair struct{ To, From *Cluster }

// Make creates or updates the links. One that fails doesn't stop the others.
func (s *Links) Make(ctx context.Context) Report {
	defer s.connect(ctx, s.clusters(), func(c *Cluster) error {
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
	defer s.connect(ctx, s.clusters(), func(*Cluster) error { return nil })()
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
