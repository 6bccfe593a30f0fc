package link

import (
	"context"
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/cli/hubstate"
	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// This file keeps a hub at one cluster for each name, and one name for each cluster.

// admit marks as unusable each cluster that can't have its name. It writes nothing.
func (h *Hub) admit(ctx context.Context, clusters []*Cluster) error {
	members, err := hubstate.Members(ctx, h.Cluster.client)
	if err != nil {
		return h.Cluster.failure(err)
	}
	leases, namesByID := map[string]*coordinationv1.Lease{}, map[string][]string{}
	err = remotes.EachListed(ctx, h.Cluster.hubLeases().List, func(lease *coordinationv1.Lease) {
		leases[lease.Name] = lease
		// The chart leaves the Lease of a member that it removes, and that one no longer names the cluster.
		if beat, err := hub.HeartbeatOn(lease); err == nil && slices.Contains(members, lease.Name) {
			namesByID[beat.ClusterID] = append(namesByID[beat.ClusterID], lease.Name)
		}
	})
	if err != nil {
		return h.Cluster.failure(err)
	}
	admitted := map[string]*Cluster{}
	for _, c := range clusters {
		if lease := leases[c.Name]; lease != nil && c.unusable == nil {
			c.unusable = h.member(c).checkLease(lease)
		}
		if c.unusable != nil || c.id == "" {
			continue
		}
		switch names := namesByID[c.id]; {
		case len(names) > 0 && !slices.Contains(names, c.Name):
			c.unusable = fmt.Errorf("the context %s is already the member %s of this hub; join it as %[2]s=%[1]s, "+
				"or first run `%[3]s`", c.Context, names[0], h.Cluster.leaveCommand(names[0]))
		case admitted[c.id] != nil:
			c.unusable = fmt.Errorf("the contexts %s and %s are the same cluster; name it once",
				admitted[c.id].Context, c.Context)
		default:
			admitted[c.id] = c
		}
	}
	return nil
}

// checkLease fails unless the Lease of the member's name may be this cluster's.
func (m member) checkLease(lease *coordinationv1.Lease) error {
	beat, err := hub.HeartbeatOn(lease)
	if err != nil {
		return fmt.Errorf("the Lease of %s doesn't tell which cluster has that name: %w; "+
			"if it is this one, run `%s` and try again", m.to.Name, err, m.deleteCommand("lease "+m.to.Name))
	}
	if err := beat.CheckCluster(m.to.Name, m.to.id); err != nil {
		return fmt.Errorf("the context %s: %w", m.to.Context, err)
	}
	return nil
}

// claimName makes the member's Lease if there is none. Of two commands that race for a name, one fails here.
func (m member) claimName(ctx context.Context) (created bool, _ error) {
	leases := m.from.hubLeases()
	lease, err := leases.Get(ctx, m.to.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: m.to.Name}}
		hub.Heartbeat{ClusterID: m.to.id}.Store(lease)
		if _, err = leases.Create(ctx, lease, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			return err == nil, m.from.failure(err)
		}
		lease, err = leases.Get(ctx, m.to.Name, metav1.GetOptions{})
	}
	if err != nil {
		return false, m.from.failure(err)
	}
	return false, m.checkLease(lease)
}
