package consulexport

import (
	"crypto/sha1"
	"encoding/hex"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/svcbridge/svcbridge/controller/core/plan"
)

// The meta, the IDs and the checks are those of consul-k8s, so that either can take over from the
// other without a write.
const (
	metaSource       = "external-source"
	sourceKubernetes = "kubernetes"
	metaNamespace    = "external-k8s-ns"
	metaRefKind      = "external-k8s-ref-kind"
	metaRefName      = "external-k8s-ref-name"
	metaNode         = "external-k8s-node-name"
	metaZone         = "external-k8s-topology-zone"

	checkName = "Kubernetes Readiness Check"
	checkType = "kubernetes-readiness"

	// metaHeldSince is our own. It is when the instance's removal was first held.
	metaHeldSince = "svcbridge-held-since"
)

type weights = api.AgentWeights

// defaultWeights are what Consul stores for an instance that gives none.
var defaultWeights = weights{Passing: 1, Warning: 1}

// registration is an instance without its checks. Its fields are named as Consul's API has them.
type registration struct {
	ID, Service, Address string
	Port                 int
	Tags                 []string
	Meta                 map[string]string
	Weights              weights
}

func (r registration) endpoint() string { return net.JoinHostPort(r.Address, strconv.Itoa(r.Port)) }

func (r registration) equal(other registration) bool {
	return r.Service == other.Service && r.Address == other.Address && r.Port == other.Port &&
		r.Weights == other.Weights &&
		slices.Equal(r.Tags, other.Tags) && maps.Equal(r.Meta, other.Meta)
}

// instance is one service instance in Consul. It is immutable.
type instance struct {
	registration
	// checks has the readiness check, if there is one. Checks that others add are not included.
	checks []check
	// index is Consul's ModifyIndex, if the instance was read from there.
	index uint64
	// namedPorts are those that consul-k8s has registered. Their default is the registration's Port.
	namedPorts api.ServicePorts
}

func (i instance) equal(other instance) bool {
	return i.registration.equal(other.registration) && slices.Equal(i.checks, other.checks)
}

func (i instance) isPassing() bool {
	return !slices.ContainsFunc(i.checks, func(c check) bool { return c.Status == api.HealthCritical })
}

// withID returns a planned instance under another ID, which its check's ID has too.
func (i instance) withID(id string) instance {
	if len(i.checks) > 0 {
		i.checks = readinessCheck(i.checkNamespace(), id, i.isPassing())
	}
	i.ID = id
	return i
}

// passing returns a planned instance with its check passing. It must have one.
func (i instance) passing() instance {
	i.checks = readinessCheck(i.checkNamespace(), i.ID, true)
	return i
}

func (i instance) checkNamespace() string {
	namespace, _, _ := strings.Cut(i.checks[0].CheckID, "/")
	return namespace
}

// withoutHold returns the registration as it was before a hold.
func (r registration) withoutHold() registration {
	r.Meta = maps.Clone(r.Meta)
	delete(r.Meta, metaHeldSince)
	return r
}

func (i instance) heldSince() (time.Time, bool) {
	since, err := time.Parse(time.RFC3339, i.Meta[metaHeldSince])
	return since, err == nil
}

type check struct{ CheckID, Status, Output string }

func readinessCheck(namespace, id string, ready bool) []check {
	if ready {
		return []check{{namespace + "/" + id, api.HealthPassing, "Kubernetes health checks passing"}}
	}
	return []check{{namespace + "/" + id, api.HealthCritical, "Kubernetes health checks failing"}}
}

func instanceID(service, address string) string {
	sum := sha1.Sum([]byte(service + "-" + address))
	return service + "-" + hex.EncodeToString(sum[:6])
}

var generatedID = regexp.MustCompile(`(?s)^(.+)-[0-9a-f]{12}$`)

// keyOfInstance returns the key that looks after an instance in Consul. The ID counts for more than
// the name, so that two keys never write one ID after someone has renamed an instance.
func keyOfInstance(namespace string, r registration) plan.Key {
	if match := generatedID.FindStringSubmatch(r.ID); match != nil {
		return plan.Key{Namespace: namespace, Name: match[1]}
	}
	return plan.Key{Namespace: namespace, Name: r.Service}
}
