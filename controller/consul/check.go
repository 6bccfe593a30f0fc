package consul

import (
	"context"
	"maps"
	"slices"

	"github.com/svcbridge/svcbridge/kube"
)

// check makes the reads that the mode depends on, for `svcbridge check`.
func check(ctx context.Context, opts *options) (warnings []string, _ error) {
	client, err := newClient(opts)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	list, _, err := client.services(ctx, query{})
	if err != nil {
		return nil, err
	}
	if list.aclFiltered {
		warnings = append(warnings, hiddenServices)
	}
	var readable, unreadable []string
	for _, folded := range slices.Sorted(maps.Keys(list.services)) {
		svc := list.services[folded]
		if isReadable(folded) {
			readable = append(readable, svc.spellings[0])
		} else if opts.selects(svc.tags) {
			unreadable = append(unreadable, svc.spellings[0])
		}
	}
	if len(unreadable) > 0 {
		warnings = append(warnings, unreadableProblem(kube.Sample(unreadable)).Message())
	}
	if opts.mode != modeEndpoints {
		_, err = opts.aliasSuffix()
		return warnings, err
	}
	nodes, _, err := client.nodes(ctx, query{})
	if nodes.ACLFiltered {
		warnings = append(warnings, hiddenNodes)
	}
	// Only Consul can judge the filter, and it does so when a service is read.
	if err == nil && opts.filter != "" && len(readable) > 0 {
		_, err = client.instances(ctx, readable[0], query{})
	}
	return warnings, err
}
