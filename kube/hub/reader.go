package hub

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
)

// Interest is what a reader asks the hub for.
type Interest struct {
	// Namespaces has the valid names of those whose Services are wanted, in order, or is nil for all.
	Namespaces []string
	Nodes      bool
}

// Equal reports whether two interests ask for the same.
func (i Interest) Equal(other Interest) bool { return reflect.DeepEqual(i, other) }

func (i Interest) selector() labels.Selector {
	switch {
	case i.Namespaces != nil && i.Nodes:
		return having(LabelScope, selection.In, append([]string{ScopeAll, ScopeNodes}, i.Namespaces...)...)
	case i.Namespaces != nil:
		return having(LabelScope, selection.In, append([]string{ScopeAll}, i.Namespaces...)...)
	case i.Nodes:
		return having(LabelScope, selection.Exists)
	}
	withoutNodes, _ := having(LabelScope, selection.NotIn, ScopeNodes).Requirements()
	return having(LabelScope, selection.Exists).Add(withoutNodes...)
}

// covers reports whether the record of a name is asked for.
func (i Interest) covers(record string) bool {
	return i.selector().Matches(labels.Set{LabelScope: scopeOf(record)})
}

func having(key string, operator selection.Operator, values ...string) labels.Selector {
	requirement, err := labels.NewRequirement(key, operator, values)
	utilruntime.Must(err) // The values are constants or valid namespaces.
	return labels.NewSelector().Add(*requirement)
}

// ReaderOptions say how a hub is read.
type ReaderOptions struct {
	Interest
	// Self is this cluster's name on the hub, or "". Its own records are not read.
	Self string
	// LocalID returns this cluster's ID, or "".
	LocalID func() string
	// MemberBytes is about the most memory that one member's records may take.
	MemberBytes int
	// OnDrains is called when the drains have changed.
	OnDrains func()
}

// Reader follows all members of one hub, with two watches and one repeated list however many they are.
type Reader struct {
	opts     ReaderOptions
	hub      *informers.Cluster
	accounts *informers.Informer[*corev1.ServiceAccount]
	// drains is nil until the records have been listed. Planners read it, and so it needs no lock.
	drains atomic.Pointer[[]Drain]
	// wake ends the pause between two lists of the Leases.
	wake chan struct{}

	// mu protects the rest, and all members. It is held while their informers' handlers run.
	mu           sync.Mutex
	members      map[string]*Member
	drainRecords map[string]drainRecord
	// relistedAt is when the records were last listed.
	relistedAt time.Time
	// unchangedSince is when the hub's health last changed.
	unchangedSince time.Time
	// renewedAt is when any Lease was last seen to be renewed. renewingSince is since when that has gone on
	// without a gap, and with the hub readable. Both show that a publisher could have written.
	renewedAt, renewingSince time.Time
}

// NewReader adds its informers to a hub that has not started yet.
func NewReader(hub *informers.Cluster, opts ReaderOptions) *Reader {
	r := &Reader{opts: opts, hub: hub, wake: make(chan struct{}, 1), members: map[string]*Member{}}
	r.accounts = informers.Inform(hub, "serviceaccounts", hub.Client.CoreV1().ServiceAccounts,
		informers.Options[*corev1.ServiceAccount]{
			Namespace: Namespace, Selector: having(LabelMember, selection.Exists),
			Trim: func(account *corev1.ServiceAccount) { account.Labels, account.Annotations = nil, nil },
		})

	records := informers.Options[*corev1.PodTemplate]{Selector: opts.selector()}
	if opts.Self != "" {
		records.ExceptNamespace = NamespaceOf(opts.Self)
	}
	informers.Stream(hub, Resource, hub.Client.CoreV1().PodTemplates, records, (*recordSink)(r))
	r.followHeartbeats()
	hub.Health.OnChange(r.hubChanged)
	return r
}

// Names returns those of the other members. While known is false, there may be more.
func (r *Reader) Names() (names []string, known bool) {
	known = r.accounts.HasLoaded()
	for _, account := range r.accounts.Names() {
		if name, valid := MemberOfAccount(account.Name); valid && name != r.opts.Self {
			names = append(names, name)
		}
	}
	return names, known
}

func (r *Reader) isEnrolled(member string) bool {
	return r.accounts.Get(cache.NewObjectName(Namespace, AccountOf(member))) != nil
}

// Member returns the member of a name, also if the hub is not known to have it.
func (r *Reader) Member(name string) *Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.member(name)
}

func (r *Reader) member(name string) *Member {
	if r.members[name] == nil {
		r.members[name] = newMember(r, name)
	}
	return r.members[name]
}

// Drains returns those that the hub stores, or stored when it was last read. known is false until it has been.
func (r *Reader) Drains() (_ []Drain, known bool) {
	if drains := r.drains.Load(); drains != nil {
		return *drains, true
	}
	return nil, false
}

// drainRecord is a record in Namespace. Its drain is nil if it holds none.
type drainRecord struct {
	digest Digest
	drain  *Drain
}

func drainRecordOf(stored *corev1.PodTemplate) drainRecord {
	record, _ := Decode(stored) // Warnings tells of a record that can't be read.
	return drainRecord{DigestOf(stored), record.Drain}
}

func (r *Reader) publishDrains() {
	drains := []Drain{}
	for _, name := range slices.Sorted(maps.Keys(r.drainRecords)) {
		if drain := r.drainRecords[name].drain; drain != nil {
			drains = append(drains, *drain)
		}
	}
	if before := r.drains.Swap(&drains); before == nil || !slices.Equal(*before, drains) {
		r.opts.OnDrains()
	}
}

// Warnings returns what the status should say about the hub, apart from its health.
func (r *Reader) Warnings() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var unreadable []string
	for name, record := range r.drainRecords {
		if record.drain == nil {
			unreadable = append(unreadable, name)
		}
	}
	if len(unreadable) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the PodTemplates %s in its namespace %s can't be read, and drain nothing; "+
		"delete them, and use `svcbridge drain --hub-context`", kube.Sample(unreadable), Namespace)}
}

// hubChanged passes the hub's health on to the members.
func (r *Reader) hubChanged() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.unchangedSince, r.renewingSince = now, time.Time{}
	for _, m := range r.members {
		m.reportHealth(now)
		m.hurry()
	}
}
