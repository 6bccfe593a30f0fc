package hub

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// These names are stored on hubs, so they must not change.
const (
	// Namespace has each member's ServiceAccount and Lease, and the drains.
	Namespace = "svcbridge-hub"
	// LabelMember is on the ServiceAccount that makes a cluster a member, and has its name.
	LabelMember = meta.Prefix + "hub-member"
	// LabelScope is on every record, so that a reader can ask for only what it needs. It has the
	// namespace of the exported Service, ScopeAll or ScopeNodes.
	LabelScope = meta.Prefix + "hub-scope"

	// ScopeAll is for the records that every reader needs. No namespace has a dot in its name.
	ScopeAll = "all.readers"
	// ScopeNodes is for the readers that use node ports.
	ScopeNodes = "node.readers"

	namespacePrefix = Namespace + "-"
	accountPrefix   = "member-"
)

// DefaultName is what a daemon calls the hub of --hub-kubeconfig.
const DefaultName = "hub"

// maxNameLength leaves room for the prefix of a member's namespace.
const maxNameLength = validation.DNS1123LabelMaxLength - len(namespacePrefix)

// CheckName returns an error unless a member can have a name.
func CheckName(member string) error {
	switch {
	case len(member) > maxNameLength || len(validation.IsDNS1123Label(member)) > 0:
		return kube.Errorf("%.80q can't name a member of a hub", member).
			WithFix("use at most %d of a-z, 0-9 and inner dashes", maxNameLength)
	case member == DefaultName || member == kube.LocalName:
		return kube.Errorf("%q is the name of a built-in source", member).WithFix("call the member something else")
	}
	return nil
}

// NamespaceOf returns the only namespace to which a member may write records.
func NamespaceOf(member string) string { return namespacePrefix + member }

// MemberOf is the reverse of NamespaceOf. A record's origin is taken from nothing else.
func MemberOf(namespace string) (member string, ok bool) {
	member, ok = strings.CutPrefix(namespace, namespacePrefix)
	return member, ok && CheckName(member) == nil
}

// AccountOf returns the name of a member's ServiceAccount in Namespace.
func AccountOf(member string) string { return accountPrefix + member }

// MemberOfAccount is the reverse of AccountOf.
func MemberOfAccount(account string) (member string, ok bool) {
	member, ok = strings.CutPrefix(account, accountPrefix)
	return member, ok && CheckName(member) == nil
}

// Kind says what a record holds. It is the first part of the record's name.
type Kind string

// Only a drain is in Namespace. All other records are in that of their member.
const (
	KindService Kind = "service"
	KindExport  Kind = "export"
	KindSlice   Kind = "slice"
	KindNode    Kind = "node"
	KindMark    Kind = "mark"
	KindDrain   Kind = "drain"
)

// MarkName is the name of a member's one Mark.
const MarkName = string(KindMark)

// ServiceName returns the name of a Service's record.
func ServiceName(service cache.ObjectName) string { return nameOf(KindService, service) }

// ExportName returns the name of the record of a Service's ServiceExport.
func ExportName(service cache.ObjectName) string { return nameOf(KindExport, service) }

// SliceName returns the name of the record of one of a Service's slices.
func SliceName(service cache.ObjectName, slice string) string {
	return nameOf(KindSlice, service) + "." + hashOf(slice)
}

// NodeName returns the name of a Node's record.
func NodeName(node string) string { return string(KindNode) + "." + hashOf(node) }

func nameOf(kind Kind, service cache.ObjectName) string {
	return string(kind) + "." + service.Namespace + "." + service.Name
}

// hashOf stands for a name that may be too long to be a part of another.
func hashOf(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x", sum[:8])
}

// ParseName returns the kind of a member's record, and its Service if it has one. The kind is "" for a
// name that no publisher writes.
func ParseName(name string) (Kind, cache.ObjectName) {
	parts := strings.Split(name, ".")
	switch kind := Kind(parts[0]); {
	case kind == KindMark && len(parts) == 1, kind == KindNode && len(parts) == 2:
		return kind, cache.ObjectName{}
	case (kind == KindService || kind == KindExport) && len(parts) == 3, kind == KindSlice && len(parts) == 4:
		return kind, cache.NewObjectName(parts[1], parts[2])
	}
	return "", cache.ObjectName{}
}
