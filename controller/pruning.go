package controller

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/svcbridge/svcbridge/controller/core/plan"
)

// Pruning lets `svcbridge prune` remove what a controller has written to another system.
type Pruning struct {
	// Flags say where that is. They are among the controller's own.
	Flags    *pflag.FlagSet
	Validate func() error
	Run      func(context.Context, PruneRequest) ([]Pruned, error)
}

// PruneRequest picks what to prune.
type PruneRequest struct {
	// Held picks only that whose removal is held.
	Held bool
	// Namespace, if set, picks only what came from that local namespace.
	Namespace string
	// Delete is false for only listing.
	Delete bool
}

// Pruned is one thing that a PruneRequest has picked.
type Pruned struct {
	Kind string
	Key  plan.Key
	// Err says why it could not be deleted.
	Err error
}
