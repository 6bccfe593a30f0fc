package resolve

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

const (
	// Annotation stores on a slice the answers that its addresses came from, as JSON. They
	// are used while DNS fails, also after a restart.
	Annotation = meta.Prefix + "resolved"
	// ReasonFailed is the reason of a name that can't be resolved.
	ReasonFailed = "DNSFailed"
)

// Lookup returns the latest answer for a host name.
type Lookup func(host string) Answer

// Answers has the addresses that each host name stands for.
type Answers map[string][]string

// Host returns a host name in the form that the resolver takes, and false if text is not one.
func Host(text string) (string, bool) {
	host := strings.ToLower(strings.TrimSuffix(strings.TrimSpace(text), "."))
	// A mistyped IP address, such as 10.8.0.256, would pass for a name.
	numeric := strings.Trim(host[strings.LastIndex(host, ".")+1:], "0123456789") == ""
	// DNS allows underscores, and Kubernetes' rule for names doesn't.
	return host, !numeric && len(validation.IsDNS1123Subdomain(strings.ReplaceAll(host, "_", "a"))) == 0
}

// Names resolves the host names of one plan, and collects what the plan must say of them.
type Names struct {
	lookup  Lookup
	written []*discoveryv1.EndpointSlice
	last    Answers
	// stored is read from written when the first name is asked for.
	stored, used Answers
	pending      []string
	// failed has the names that failed, by the cause.
	failed map[string][]string
}

// NewNames returns Names for a key whose present slices are written. last has the answers that the
// key's last plan has used, which outlast a slice that someone deletes.
func NewNames(lookup Lookup, last Answers, written []*discoveryv1.EndpointSlice) *Names {
	return &Names{lookup: lookup, last: last, written: written}
}

// storedFor returns the addresses that the present slices have for a name.
func (n *Names) storedFor(host string) []string {
	if n.stored == nil {
		n.stored, n.used, n.failed = Answers{}, Answers{}, map[string][]string{}
		for _, slice := range n.written {
			for name, addresses := range storedIn(slice.Annotations) {
				n.stored[name] = append(n.stored[name], addresses...)
			}
		}
	}
	return sets.List(sets.New(n.stored[host]...))
}

func storedIn(annotations map[string]string) (answers Answers) {
	_ = json.Unmarshal([]byte(annotations[Annotation]), &answers) // A damaged annotation stores nothing.
	return answers
}

// HostsByAddress returns the host name that each address of a slice with these annotations came from.
// Of several, it is the first in alphabetical order.
func HostsByAddress(annotations map[string]string) map[string]string {
	hosts, answers := map[string]string{}, storedIn(annotations)
	for _, host := range slices.Sorted(maps.Keys(answers)) {
		for _, address := range answers[host] {
			hosts[address] = cmp.Or(hosts[address], host)
		}
	}
	return hosts
}

// Addresses returns the addresses of a name that came from Host. Where DNS has failed or
// has not answered yet, they are the last ones that are known.
func (n *Names) Addresses(host string) []string {
	stored := n.storedFor(host)
	if addresses, asked := n.used[host]; asked {
		return addresses
	}
	if len(n.last[host]) > 0 {
		stored = n.last[host]
	}
	answer := n.lookup(host)
	addresses, failure := answer.merge(stored)
	if !answer.Done {
		n.pending = append(n.pending, host)
	} else if failure != "" {
		if len(addresses) > 0 {
			failure += ", so the last answer stays in use"
		}
		n.failed[failure] = append(n.failed[failure], host)
	}
	n.used[host] = addresses
	return addresses
}

// merge fills in the stored addresses of each family whose lookup failed. Such a failure
// is not reported if the other family has answered and nothing was stored, because some
// servers fail every query for IPv6.
func (a Answer) merge(stored []string) (addresses []string, failure string) {
	if a.IPv4.Addresses == "" && a.IPv6.Addresses == "" {
		return stored, cmp.Or(a.IPv4.Failure, a.IPv6.Failure, "there is no such host")
	}
	for family, records := range []Records{a.IPv4, a.IPv6} {
		kept := slices.DeleteFunc(slices.Clone(stored), func(address string) bool {
			return strings.Contains(address, ":") != (family == 1)
		})
		if records.Failure != "" && len(kept) > 0 {
			addresses, failure = append(addresses, kept...), records.Failure
		} else if records.Addresses != "" {
			addresses = append(addresses, strings.Split(records.Addresses, ",")...)
		}
	}
	return addresses, failure
}

// Used returns the answers that were asked for.
func (n *Names) Used() Answers { return n.used }

// Pending reports whether a name has had no answer yet.
func (n *Names) Pending() bool { return len(n.pending) > 0 }

// Store annotates each slice with the answers that its addresses came from.
func (n *Names) Store(wanted []meta.DesiredSlice) {
	if len(n.used) == 0 {
		return
	}
	hostsOf := map[string][]string{}
	for host, addresses := range n.used {
		for _, address := range addresses {
			hostsOf[address] = append(hostsOf[address], host)
		}
	}
	for i, slice := range wanted {
		answers := map[string][]string{}
		for _, endpoint := range slice.Endpoints {
			for _, host := range hostsOf[endpoint.Addresses[0]] {
				answers[host] = append(answers[host], endpoint.Addresses[0])
			}
		}
		if len(answers) > 0 {
			text, err := json.Marshal(answers)
			utilruntime.Must(err) // Marshalling strings can't fail.
			wanted[i].Annotations = labels.Merge(slice.Annotations, labels.Set{Annotation: string(text)})
		}
	}
}

// Report tells a plan how its lookups went.
func (n *Names) Report(planned *plan.Plan) {
	for _, failure := range slices.Sorted(maps.Keys(n.failed)) {
		problem := meta.Problemf(ReasonFailed, "can't resolve %s: %s", kube.Sample(n.failed[failure]), failure).
			WithFix("check the name and the DNS server")
		planned.PendingReason = problem.Message()
		planned.AddProblems(problem)
	}
	if n.Pending() {
		planned.State = cmp.Or(planned.State, plan.StateWaiting)
		planned.AddNote("DNS has not answered yet for " + kube.Sample(n.pending))
	}
}
