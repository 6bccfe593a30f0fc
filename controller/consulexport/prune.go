package consulexport

import (
	"context"
	"maps"
	"slices"

	"github.com/svcbridge/svcbridge/controller"
)

// prune lists or removes our instances, for `svcbridge prune`. The node stays, because deleting it
// would also delete any instance that the token can't see.
func prune(ctx context.Context, opts *options, request controller.PruneRequest) (found []controller.Pruned, _ error) {
	n, err := opts.connect(1, neverFenced)
	if err != nil {
		return nil, err
	}
	defer n.Close()
	read, err := n.read(ctx)
	if err != nil {
		return nil, err
	}
	for key, instances := range read.services {
		var changes []change
		for _, id := range slices.Sorted(maps.Keys(instances)) {
			i := instances[id]
			if _, held := i.heldSince(); (held || !request.Held) &&
				(request.Namespace == "" || i.Meta[metaNamespace] == request.Namespace) {
				changes = append(changes, change{verb: remove, instance: i, ifUnchanged: true})
			}
		}
		if len(changes) == 0 {
			continue
		}
		pruned := controller.Pruned{Kind: "ConsulService", Key: key}
		if request.Delete {
			_, pruned.Err = n.apply(ctx, key.Namespace, changes)
		}
		found = append(found, pruned)
	}
	return found, nil
}
