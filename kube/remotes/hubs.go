package remotes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/kube/informers"
)

// Hubs is what Remotes needs to know of the daemon, to read hubs.
type Hubs struct {
	// MemberBytes bounds the memory that one member's records take.
	MemberBytes int
	// Imported returns the names of the clusters that this one has Services or endpoints from.
	Imported func() []string
	// OnAdd is called for each hub before it starts, with the result of MemberName.
	OnAdd func(hub *informers.Cluster, member string, err error)
	// OnDrains is called when the result of Remotes.HubDrains may have changed.
	OnDrains func()
}

// MemberName returns this cluster's name on a hub. self is its --cluster-name, or "".
func MemberName(self string, connection *Connection) (string, error) {
	named, isMember := hub.MemberOf(connection.Namespace)
	if !isMember {
		named = ""
	}
	switch {
	case self == "" && named == "":
		return "", kube.Errorf("this cluster has no name to publish under").
			WithFix("set --cluster-name to that of its entry on the hub")
	case self != "" && named != "" && self != named:
		return "", kube.Errorf("the hub's kubeconfig is that of the member %s, and --cluster-name is %s", named, self).
			WithFix("make them the same, or join the hub again under this cluster's name")
	case self == "":
		return named, nil
	}
	return self, hub.CheckName(self)
}

// interest returns what must be asked of a hub for any member's options. namespace is the only one that is
// read from remotes, or "".
func (s Specs) interest(namespace string) hub.Interest {
	all := []Options{s.Defaults}
	for name, spec := range s.ByName {
		if !spec.HasConnection() && name != s.Self {
			all = append(all, spec.Options)
		}
	}
	var interest hub.Interest
	named, isNarrow := sets.New[string](), true
	for _, options := range all {
		interest.Nodes = interest.Nodes || options.Addresses == NodePort || options.Addresses == External
		globs := options.ImportNamespaces
		if slices.Contains(globs.Exclude, "*") {
			continue
		}
		// The hub can select only by whole names.
		isNarrow = isNarrow && len(globs.Include) > 0 && !slices.ContainsFunc(globs.Include, isNoNamespace)
		named.Insert(globs.Include...)
	}
	if namespace != "" {
		interest.Namespaces = []string{namespace}
	} else if isNarrow {
		interest.Namespaces = sets.List(named)
	}
	return interest
}

func isNoNamespace(glob string) bool { return len(validation.IsDNS1123Label(glob)) > 0 }

// runningHub is what only a hub has of a running remote.
type runningHub struct {
	reader   *hub.Reader
	interest hub.Interest
	// specs are the latest, since a member's options may change while the hub runs on.
	specs Specs
}

// newHub returns the Cluster of a hub. connection is nil if it has no usable one.
func (r *Remotes) newHub(remote Remote, connection *Connection, client *kube.Client) (*informers.Cluster, *runningHub) {
	cluster := informers.NewCluster(remote.Name, client, informers.ClusterOptions{AuditPeriod: r.opts.AuditPeriod})
	var member string
	if connection != nil {
		var err error
		member, err = MemberName(remote.Hub.Self, connection)
		r.hubs.OnAdd(cluster.For("publishing"), member, err)
	}
	running := &runningHub{interest: remote.Hub.interest(r.opts.Namespace), specs: *remote.Hub}
	running.reader = hub.NewReader(cluster.For("reading"), hub.ReaderOptions{
		Interest: running.interest, Self: cmp.Or(member, remote.Hub.Self), LocalID: r.localID,
		MemberBytes: r.hubs.MemberBytes, OnDrains: r.hubs.OnDrains,
	})
	return cluster, running
}

func (r *Remotes) localID() string {
	if svc := r.localServices.Get(apiService); svc != nil {
		return string(svc.UID)
	}
	return ""
}

// hubMembers provides the members of the running hubs.
type hubMembers struct {
	// configured has all remotes that are not members, and before has all remotes as they were.
	configured, before map[string]running
	imported           func() []string
}

// Remotes implements Provider. A link wins over a member of the same name. The error says which hub has
// not been read. The clusters that may be its members are then listed too, since a hub that is down must not
// make them look as if they had left.
func (p hubMembers) Remotes() (members []Remote, err error) {
	byName := map[string]Remote{}
	var unread []*runningHub
	for _, name := range slices.Sorted(maps.Keys(p.configured)) {
		if h := p.configured[name].hub; h != nil {
			names, known := h.reader.Names()
			p.add(byName, h, names)
			if !known {
				unread, err = append(unread, h), fmt.Errorf("the members of %s are not known yet", name)
			}
		}
	}
	if len(unread) > 0 {
		names := p.imported()
		for name, rm := range p.before {
			if rm.member != nil {
				names = append(names, name)
			}
		}
		isListed := func(name string) bool { return byName[name].Member != nil }
		p.add(byName, unread[0], slices.DeleteFunc(names, isListed))
	}
	return slices.Collect(maps.Values(byName)), err
}

// add takes a member from another hub than the one in use only if that one's is not current and this one's is.
func (p hubMembers) add(byName map[string]Remote, h *runningHub, names []string) {
	for _, name := range names {
		if _, linked := p.configured[name]; linked || CheckName(name, h.specs.Reserved) != nil {
			continue
		}
		member, rival := h.reader.Member(name), byName[name].Member
		if rival != nil {
			isCurrent, rivalIsCurrent := member.IsCurrent(), rival.IsCurrent()
			if isCurrent == rivalIsCurrent && member != p.before[name].member || rivalIsCurrent && !isCurrent {
				continue
			}
		}
		byName[name] = Remote{Name: name, Member: member, Options: h.specs.Of(name).Options}
	}
}

// OutOfDate returns, for each member of a hub, the Services that can't be kept current, with the reasons.
func (r *Remotes) OutOfDate() map[string]map[cache.ObjectName]error {
	byMember := map[string]map[cache.ObjectName]error{}
	for name, rm := range r.snapshot() {
		if rm.member != nil {
			byMember[name] = rm.member.OutOfDate()
		}
	}
	return byMember
}

// HubDrains returns those that the hubs store. While known is false, there may be more.
func (r *Remotes) HubDrains() (drains []hub.Drain, known bool) {
	readers := r.hubReaders.Load()
	if readers == nil {
		return nil, false
	}
	known = true
	for _, reader := range *readers {
		own, read := reader.Drains()
		drains, known = append(drains, own...), known && read
	}
	return drains, known
}

// setHubReaders lets planners read the drains with no lock and no visit to every remote.
func (r *Remotes) setHubReaders(all map[string]running) {
	var readers []*hub.Reader
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if h := all[name].hub; h != nil {
			readers = append(readers, h.reader)
		}
	}
	if before := r.hubReaders.Swap(&readers); before == nil || !slices.Equal(*before, readers) {
		r.hubs.OnDrains()
	}
}

// warnings also names the remotes that the settings have options for, and that are neither linked nor members.
func (h *runningHub) warnings(all map[string]running) []string {
	warnings := h.reader.Warnings()
	var unknown []string
	for name := range h.specs.ByName {
		if _, exists := all[name]; !exists && name != h.specs.Self {
			unknown = append(unknown, name)
		}
	}
	if _, known := h.reader.Names(); known && len(unknown) > 0 {
		warnings = append(warnings, fmt.Sprintf("the settings for %s have no effect, since no link and no member has "+
			"such a name; correct it, or have that cluster join", kube.Sample(unknown)))
	}
	return warnings
}
