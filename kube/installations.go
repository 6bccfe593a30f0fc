package kube

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// This file finds the installations in other namespaces that have the same --instance. Each would take
// the others' Services for its own. Their Leases have one name, and an uninstall leaves a Lease behind.

// abandonedAfter is how long an installation that is down keeps its instance's name.
const abandonedAfter = 24 * time.Hour

// Installation is another one with the same --instance.
type Installation struct {
	Lease cache.ObjectName
	// Confined is true if it works only in its Lease's namespace. It then looks for no other installation.
	Confined bool
	// Precedes is true if the instance's name is that installation's, so ours must not write.
	Precedes bool
}

// Err says what the installation means for ours, and how to end that.
func (i Installation) Err() error {
	effect := "so it will be refused"
	if i.Confined {
		effect = "so this one writes nothing in the namespace " + i.Lease.Namespace
	} else if i.Precedes {
		effect = "and came first, so this one is refused"
	}
	return Errorf("the installation with the Lease %s has the same --instance, %s", i.Lease, effect).
		WithFix("if it was uninstalled, delete that Lease; otherwise give the newer one an instance of its own, " +
			"and delete the Lease that is then unused")
}

// OtherInstallations lists the Leases of one name in all namespaces. hasOwn is false if own doesn't exist yet.
// A cached answer may be out of date. Before Kubernetes 1.31, any other reads every node's Lease from etcd.
func OtherInstallations(
	ctx context.Context, client Clientset, own cache.ObjectName, cached bool,
) (others []Installation, hasOwn bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	options := metav1.ListOptions{FieldSelector: "metadata.name=" + own.Name}
	if cached {
		options.ResourceVersion = "0"
	}
	list, err := client.CoordinationV1().Leases(metav1.NamespaceAll).List(ctx, options)
	if err != nil {
		return nil, false, fmt.Errorf("list the Leases named %s: %w", own.Name, err)
	}
	now := time.Now()
	ours := coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: own.Namespace, CreationTimestamp: metav1.NewTime(now)},
	}
	for _, lease := range list.Items {
		if lease.Namespace == own.Namespace {
			ours, hasOwn = lease, true
		}
	}
	for _, lease := range list.Items {
		if other, counts := compareLeases(&ours, &lease, now); counts && lease.Namespace != own.Namespace {
			others = append(others, other)
		}
	}
	return others, hasOwn, nil
}

// compareLeases reports whether another Lease stands for an installation, and which of the two has the name.
// The older one has it, unless that was not running when the younger one came.
func compareLeases(ours, theirs *coordinationv1.Lease, now time.Time) (_ Installation, counts bool) {
	other := Installation{Lease: cache.MetaObjectToName(theirs), Confined: isConfined(theirs)}
	isRecent := ranAfter(theirs, now.Add(-abandonedAfter), now)
	switch {
	case isOlder(theirs, ours):
		other.Precedes = !other.Confined
		return other, isRecent && ranAfter(theirs, ours.CreationTimestamp.Time, now)
	case !ranAfter(ours, theirs.CreationTimestamp.Time, now):
		other.Precedes = !other.Confined
		return other, ranAfter(theirs, now, now) || other.Confined && isRecent
	}
	return other, isRecent
}

func isOlder(a, b *coordinationv1.Lease) bool {
	if a.CreationTimestamp.Equal(&b.CreationTimestamp) {
		return a.Namespace < b.Namespace
	}
	return a.CreationTimestamp.Before(&b.CreationTimestamp)
}

// ranAfter reports whether a Lease was renewed after t, or is held now. The rest of an expired term doesn't
// count: an uninstall takes the leader's role away before it can release the Lease.
func ranAfter(lease *coordinationv1.Lease, t, now time.Time) bool {
	renewed := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{})
	isHeld := ptr.Deref(lease.Spec.HolderIdentity, "") != "" && renewed.Add(leaseDuration).After(now)
	return isHeld || renewed.After(t)
}
