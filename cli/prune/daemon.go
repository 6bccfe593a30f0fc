package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// This file finds out whether a daemon would make again what is about to be pruned.

// A leader renews its Lease more than once a second. Watching for that needs no common clock.
const (
	renewalWait = 5 * time.Second
	renewalPoll = 200 * time.Millisecond
)

// Daemon is what the cluster shows of an installation's daemon. The zero value stands for none.
type Daemon struct {
	// running is true if a leader renews its Lease. work is nil if the Lease doesn't say what it does.
	running bool
	work    *kube.Work
	// linked has the remotes in the Secret of `svcbridge link`. It is read only without work.
	linked sets.Set[string]
}

// FindDaemon looks in all namespaces or, if the user may not, in the given ones. secret is where
// the default installation has its remotes. An error means that it can't be told whether a daemon runs.
func (p Pruner) FindDaemon(
	ctx context.Context, instance string, namespaces []string, secret cache.ObjectName,
) (Daemon, error) {
	leases, err := p.findLeases(ctx, instance, namespaces)
	if err != nil {
		return Daemon{}, err
	}
	var d Daemon
	// Without a Lease, only the default installation is known to own the default Secret.
	home := ""
	if instance == "default" {
		home = secret.Namespace
	}
	for _, lease := range leases {
		home = lease.Namespace
		if d.running, err = p.isRenewed(ctx, &lease); err != nil {
			return Daemon{}, err
		}
		if d.running {
			d.work = kube.WorkOf(&lease)
			break
		}
	}
	if d.work != nil || home == "" {
		return d, nil
	}
	stored, err := p.cluster.CoreV1().Secrets(home).Get(ctx, secret.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && !d.running {
		return d, nil
	} else if err != nil {
		return d, err
	}
	d.linked = sets.New[string]()
	for key := range stored.Data {
		d.linked.Insert(remotes.NameOf(key))
	}
	return d, nil
}

func (p Pruner) findLeases(
	ctx context.Context, instance string, namespaces []string,
) (found []coordinationv1.Lease, _ error) {
	name := kube.ElectionLease("", instance).Name
	list, err := p.cluster.CoordinationV1().Leases(metav1.NamespaceAll).
		List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	if err == nil {
		return list.Items, nil
	}
	for _, namespace := range namespaces {
		lease, getErr := p.cluster.CoordinationV1().Leases(namespace).Get(ctx, name, metav1.GetOptions{})
		if getErr == nil {
			found = append(found, *lease)
		}
		if kube.IgnoreNotFound(getErr) == nil {
			err = nil
		}
	}
	return found, err
}

// isRenewed waits for a change of the Lease, and updates lease to it.
func (p Pruner) isRenewed(ctx context.Context, lease *coordinationv1.Lease) (bool, error) {
	first := lease.Spec.RenewTime
	for deadline := time.Now().Add(renewalWait); ptr.Deref(lease.Spec.HolderIdentity, "") != "" &&
		time.Now().Before(deadline); {
		if !lease.Spec.RenewTime.Equal(first) {
			return true, nil
		}
		if err := kube.Pause(ctx, renewalPoll); err != nil {
			return false, err
		}
		latest, err := p.cluster.CoordinationV1().Leases(lease.Namespace).Get(ctx, lease.Name, metav1.GetOptions{})
		if err != nil {
			return false, kube.IgnoreNotFound(err)
		}
		*lease = *latest
	}
	return false, nil
}

// Refusal says why the leftovers should not be deleted, or is nil. drain is the command
// that drains the scope's source in this cluster.
func (d Daemon) Refusal(scope Scope, leftovers []*Leftover, drain string) error {
	const harm = "the daemon would make these again, with new ClusterIPs"
	switch {
	case !slices.ContainsFunc(leftovers, func(l *Leftover) bool { return d.wouldRestore(scope, l) }):
		return nil
	case scope.All:
		return errors.New("the daemon still runs, and would make these again, with new ClusterIPs; stop it first")
	case d.work != nil && !slices.Contains(d.work.Remotes, scope.Source):
		return fmt.Errorf("%s is still a source, so %s; first take their controller out of its --controllers",
			scope.Source, harm)
	}
	lines := []string{scope.Source + " is still linked, so " + harm + ", and with the endpoints that it last saw."}
	if slices.ContainsFunc(leftovers, func(l *Leftover) bool { return l.cluster != "" }) {
		lines = append(lines, "To take it out of merged and in-place Services now, run `"+drain+"`.")
	} else {
		lines = append(lines, "These are all mirrors, so a drain would not take it out either.")
	}
	lines = append(lines, "To remove it for good, unlink it, have it leave its hub or take its entry out of --config. "+
		"Prune once `svcbridge status` shows it as orphaned; see `svcbridge unlink --help`.")
	return errors.New(strings.Join(lines, "\n"))
}

func (d Daemon) wouldRestore(scope Scope, l *Leftover) bool {
	switch {
	case l.held:
		return false // Its source no longer has it.
	case d.work != nil:
		source := cmp.Or(l.cluster, l.source)
		return slices.Contains(d.work.Controllers, l.controller) &&
			(slices.Contains(d.work.Remotes, source) || slices.Contains(d.work.Sources, source))
	case scope.Controller != "":
		return false // That controller may have been switched off, and nothing tells.
	}
	return scope.All && d.running || d.linked.Has(scope.Source)
}
