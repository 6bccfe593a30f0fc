package consulexport

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/svcbridge/svcbridge/controller/core/consulclient"
)

func neverFenced() bool { return false }

// checkAccess reads our node and tests the token's permissions, for `svcbridge check`.
func checkAccess(ctx context.Context, opts *options) (warnings []string, _ error) {
	n, err := opts.connect(1, neverFenced)
	if err != nil {
		return nil, err
	}
	defer n.Close()
	read, err := n.read(ctx)
	if err != nil {
		return nil, err
	}
	if read.untagged > 0 {
		warnings = append(warnings, opts.describeUntagged(read.untagged))
	}
	if read.aclFiltered {
		warnings = append(warnings, hiddenInstances)
	}

	// Consul checks the permissions first. These operations then fail, and so change nothing, because
	// nothing has that index.
	const noIndex = math.MaxInt64
	anyName := registration{ID: opts.prefix + "svcbridge-check", Service: opts.prefix + "svcbridge-check"}
	scope := wireScope{opts.consulNamespace("default"), consulclient.Partition()}
	failures, err := n.transact(ctx, []operation{
		{
			Node: &nodeOperation{
				api.NodeCAS,
				wireNode{Node: opts.node, Address: "127.0.0.1", ModifyIndex: noIndex, Partition: scope.Partition},
			},
		},
		{Service: &serviceOperation{api.ServiceCAS, opts.node, wireService{anyName, scope, noIndex, nil}}},
	})
	if err != nil {
		return warnings, fmt.Errorf("send Consul a transaction: %w", err)
	}
	for _, failure := range failures {
		switch {
		case failure == nil || !strings.Contains(failure.What, "Permission denied"):
		case failure.OpIndex == 0:
			err = fmt.Errorf(`the token may not write the Consul node %s; give it node %[1]q { policy = "write" }`,
				opts.node)
		default:
			warnings = append(warnings, `the token may not register every service; give it service_prefix "" { `+
				`policy = "write" }, or that for each exported name`)
		}
	}
	return warnings, err
}
