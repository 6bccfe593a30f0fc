package consulexport

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/consulclient"
)

const (
	off = "off"

	ingressHost, ingressIP = "host", "ip"
)

// nodeAddressTypes has, for each value of --consul-export-node-ports, the addresses to try in turn.
var nodeAddressTypes = map[string][]corev1.NodeAddressType{
	"external-first": {corev1.NodeExternalIP, corev1.NodeInternalIP},
	"external-only":  {corev1.NodeExternalIP},
	"internal-only":  {corev1.NodeInternalIP},
	off:              nil,
}

type options struct {
	workers                  int
	removalHold, auditPeriod time.Duration
	// withoutConsul is true if no request may be sent to Consul, as in `explain`.
	withoutConsul bool

	connection *consulclient.Options
	node, tag  string

	byDefault   bool
	allow, deny []string
	clusterIP   bool

	prefix          string
	namespaceSuffix bool

	loadBalancerEndpoints bool
	nodePorts, ingress    string
	addressChecks         bool

	toNamespace          string
	mirror               bool
	mirrorPrefix, policy string
}

// ownershipFlags are the flags that tell which instances are ours. `prune` takes them too.
func (o *options) ownershipFlags() *pflag.FlagSet {
	fs := config.NewFlags()
	fs.AddFlagSet(o.connection.Flags)
	fs.StringVar(&o.node, "consul-export-node", "k8s-sync",
		"`name` of the Consul node that the instances are registered on; each cluster needs its own")
	fs.StringVar(&o.tag, "consul-export-tag", "k8s", "the `tag` that marks our instances")
	fs.StringVar(&o.toNamespace, "consul-export-to-namespace", "",
		"the `namespace` of Consul Enterprise for all instances; default: $CONSUL_NAMESPACE")
	fs.BoolVar(&o.mirror, "consul-export-mirror-namespaces", false,
		"register each Service in the namespace of Consul Enterprise that is named after its own")
	return fs
}

func (o *options) flags(ownership *pflag.FlagSet) *pflag.FlagSet {
	fs := config.NewFlags()
	fs.AddFlagSet(ownership)
	fs.StringVar(&o.mirrorPrefix, "consul-export-mirror-prefix", "",
		"`text` to put before each mirrored namespace's name")
	fs.StringVar(&o.policy, "consul-export-cross-namespace-policy", "",
		"`name` of the ACL policy that a created Consul namespace gets as a default")
	fs.BoolVar(&o.byDefault, "consul-export-default", false,
		"also export the Services that have no "+annotationSync+" annotation")
	fs.StringSliceVar(&o.allow, "consul-export-allow-namespaces", []string{"*"},
		"`names` of the namespaces to export from, or *; repeatable")
	fs.StringSliceVar(&o.deny, "consul-export-deny-namespaces", []string{"kube-system", "kube-public"},
		"`names` of the namespaces never to export from; repeatable")
	fs.BoolVar(&o.clusterIP, "consul-export-cluster-ip-services", true,
		"export Services of the type ClusterIP, whose Pod addresses must be routable")
	fs.StringVar(&o.prefix, "consul-export-service-prefix", "", "`text` to put before each name in Consul")
	fs.BoolVar(&o.namespaceSuffix, "consul-export-namespace-suffix", false,
		"append a dash and the Service's namespace to each name in Consul")
	fs.BoolVar(&o.loadBalancerEndpoints, "consul-export-load-balancer-endpoints", false,
		"register a LoadBalancer Service's Pods, in place of its load balancer")
	fs.StringVar(&o.nodePorts, "consul-export-node-ports", "external-first",
		"which `address` of a node to register for a NodePort Service: external-first, external-only, "+
			"internal-only, or off to read no Nodes")
	fs.StringVar(&o.ingress, "consul-export-ingress", off,
		"which `address` of an Ingress to register in place of the Pods behind it: host, ip, or off")
	fs.BoolVar(&o.addressChecks, "consul-export-address-checks", true,
		"give node ports, load balancers and external IPs a check that follows the Pods")
	config.Suggest(fs.Lookup("consul-export-node-ports"), slices.Sorted(maps.Keys(nodeAddressTypes))...)
	config.Suggest(fs.Lookup("consul-export-ingress"), ingressHost, ingressIP, off)
	return fs
}

var (
	validConsulName = regexp.MustCompile(`^[-a-zA-Z0-9]{1,63}$`)
	validPrefix     = regexp.MustCompile(`^[-a-zA-Z0-9_.]{0,100}$`)
)

func (o *options) validateOwnership() error {
	switch {
	case !validConsulName.MatchString(o.node):
		return config.Mistakef("consul-export-node",
			"%q is not a node's name; use at most 63 letters, digits and dashes", o.node)
	case o.tag == "" || o.tag != strings.TrimSpace(o.tag):
		return config.Mistakef("consul-export-tag",
			"%q can't mark our instances; give a tag with no space around it, such as k8s", o.tag)
	case o.mirror && o.toNamespace != "":
		return config.Mistakef("consul-export-to-namespace",
			"it has no effect with --consul-export-mirror-namespaces; remove one of them")
	case o.toNamespace != "" && !validConsulName.MatchString(o.toNamespace):
		return config.Mistakef("consul-export-to-namespace",
			"%q is not a namespace's name; use at most 63 letters, digits and dashes", o.toNamespace)
	}
	return o.connection.Validate()
}

func (o *options) validate(s *config.Settings) error {
	// The chart of consul-k8s spells the values as ExternalFirst.
	spelled := strings.TrimSpace(o.nodePorts)
	for mode := range nodeAddressTypes {
		if strings.EqualFold(spelled, mode) || strings.EqualFold(spelled, strings.ReplaceAll(mode, "-", "")) {
			o.nodePorts = mode
		}
	}
	o.ingress = strings.ToLower(strings.TrimSpace(o.ingress))
	switch _, known := nodeAddressTypes[o.nodePorts]; {
	case !known:
		return config.Mistakef("consul-export-node-ports",
			"%q is not a choice; use external-first, external-only, internal-only or off", o.nodePorts)
	case !slices.Contains([]string{ingressHost, ingressIP, off}, o.ingress):
		return config.Mistakef("consul-export-ingress", "%q is not a choice; use host, ip or off", o.ingress)
	case !validPrefix.MatchString(o.prefix):
		return config.Mistakef("consul-export-service-prefix",
			"%q can't start a name; use at most 100 letters, digits and dashes", o.prefix)
	case o.mirrorPrefix != "" && !o.mirror:
		return config.Mistakef("consul-export-mirror-prefix",
			"it has no effect without --consul-export-mirror-namespaces; add that, or remove it")
	case o.mirrorPrefix != "" && !validConsulName.MatchString(o.mirrorPrefix):
		return config.Mistakef("consul-export-mirror-prefix",
			"%q can't start a namespace's name; use letters, digits and dashes", o.mirrorPrefix)
	case o.policy != "" && !o.usesNamespaces():
		return config.Mistakef("consul-export-cross-namespace-policy",
			"no Consul namespace is created; "+
				"add --consul-export-to-namespace or --consul-export-mirror-namespaces, or remove it")
	case len(o.allow) == 0:
		return config.Mistakef("consul-export-allow-namespaces",
			"the list is empty, so nothing would be exported; name namespaces, or *")
	}
	return errors.Join(
		cleanNamespaces("consul-export-allow-namespaces", o.allow, "*"),
		cleanNamespaces("consul-export-deny-namespaces", o.deny),
		o.validateOwnership())
}

// cleanNamespaces trims a flag's names, and refuses one that can't match, such as a glob.
func cleanNamespaces(flag string, names []string, special ...string) error {
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
		if !slices.Contains(special, names[i]) {
			if err := config.CheckLabel(flag, names[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *options) permissions(*config.Settings) (needs []controller.Permission) {
	if o.nodePorts != off {
		needs = append(needs, controller.Permission{
			Resource: "nodes", Verbs: []string{"list", "watch"},
			Why: "A NodePort Service is registered at its nodes' addresses.",
		})
	}
	if o.ingress != off {
		needs = append(needs, controller.Permission{
			Group: networkingv1.GroupName, Resource: "ingresses", Verbs: []string{"list", "watch"},
			Why: "For --consul-export-ingress.",
		})
	}
	return needs
}

// consulNamespace returns the Consul namespace for a Kubernetes namespace, or "" if Consul's
// namespaces are not used.
func (o *options) consulNamespace(namespace string) string {
	if o.mirror {
		return strings.ToLower(o.mirrorPrefix + namespace)
	}
	return strings.ToLower(cmp.Or(o.toNamespace, consulclient.Namespace()))
}

func (o *options) usesNamespaces() bool { return o.mirror || o.consulNamespace("") != "" }
