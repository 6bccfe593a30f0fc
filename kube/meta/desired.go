package meta

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// DesiredService is a Service with its endpoints, as a planner wants it. The writer
// changes none of it, so it may share memory with a cache.
type DesiredService struct {
	// Service gives the name, labels, annotations, owner references and spec. The writer
	// adds the ownership labels and the API's defaults. ClusterIP is "" or "None". With two
	// IPFamilies and no IPFamilyPolicy, the Service gets the families that the local cluster
	// has. With no IPFamilies, a new Service gets the cluster's default, and an existing one
	// keeps its own.
	Service *corev1.Service
	// Slices come from the endpoint pipeline, so their addresses are valid.
	Slices []DesiredSlice
	// Attach is true if Service is a user's own, from the cache. Only its slices are written.
	Attach bool
	// WithEndpoints is true if --write-endpoints applies to that Service, as its endpoints are all ours.
	WithEndpoints bool
	// Unchanged is true if nothing can be said of this Service now. It stays as it is, with its
	// slices, while the origin's other output is written.
	Unchanged bool
	// ClusterLabel, if set, is the label that tells which cluster, or backend, a slice came from.
	// Deleting one cluster's last ready endpoints then needs the same confirmation as
	// deleting the Service's.
	ClusterLabel string
	// KeepsCapacity is true if the ready endpoints are a subset that can carry the load only as a whole. After
	// a slice's write has failed, none is then removed, unless its ClusterLabel is among PlannedFailures.
	KeepsCapacity   bool
	PlannedFailures sets.Set[string]
	// ClusterID is the ID of the remote cluster that has the source. If it is "", the stored
	// ID stays.
	ClusterID string
	// PassiveLabels are set whenever the Service is written, but a change in them causes no
	// write.
	PassiveLabels map[string]string
	// AdoptLabels are the labels of the Service that another tool made for the same origin.
	// With --adopt, such a Service is taken over in place.
	AdoptLabels map[string]string
	// ConflictFix, if set, is a further way out when another Service has the name.
	ConflictFix string
	// SkipRequeueOnOwnWrite is true if the slices would be planned the same once they are written.
	SkipRequeueOnOwnWrite bool
	// Requires names a Service that comes earlier in the same plan. This Service is created
	// only once that one is ours, so two origins can't each get half of a pair.
	Requires string
	// Replaces holds the origin's Services that are no longer wanted. They stay while the
	// wanted ones can't be created, and are kept up to date with these specs meanwhile.
	Replaces []DesiredService
}

// DesiredSlice is a wanted EndpointSlice.
type DesiredSlice struct {
	// ID is unique among the Service's slices, and decides the slice's name.
	ID          string
	Labels      map[string]string
	Annotations map[string]string
	// ClusterID is like DesiredService.ClusterID, for a Service with slices from several
	// remotes.
	ClusterID   string
	AddressType discoveryv1.AddressType
	Ports       []discoveryv1.EndpointPort
	Endpoints   []discoveryv1.Endpoint
	// OnlyReady is true if the other endpoints must not be listed.
	OnlyReady bool
	// StoredAs, if set, names the written slice that this one was read from. If that has been deleted
	// since, as by `prune`, it is not made again.
	StoredAs string
}

// CompareSlices orders slices by what their names are made from.
func CompareSlices(a, b DesiredSlice) int {
	return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.AddressType, b.AddressType))
}

// CountEndpoints counts the endpoints of wanted slices, whatever their conditions.
func CountEndpoints(wanted []DesiredSlice) (count int) {
	for _, slice := range wanted {
		count += len(slice.Endpoints)
	}
	return count
}
