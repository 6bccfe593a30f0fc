package definition

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	strictjson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
)

// These are the origins of a local definition. An entry with any other origin was made at another
// site.
const (
	OriginHand       = ""
	OriginAnnotation = "annotation"
)

// Definition is one entry of the ConfigMap.
type Definition struct {
	Address  string   `json:"address"`
	Protocol Protocol `json:"protocol"`
	// Port is the old form's single port. Decode copies it to Ports.
	Port     int32     `json:"port,omitempty"`
	Ports    []int32   `json:"ports"`
	Headless *Headless `json:"headless,omitempty"`
	Targets  []Target  `json:"targets"`
	Origin   string    `json:"origin,omitempty"`
	// PublishNotReadyAddresses sends traffic to Pods that are not ready, too.
	PublishNotReadyAddresses bool `json:"publishNotReadyAddresses,omitempty"`
	TLS
}

// TLS has the fields that make Skupper's router speak TLS to the clients or to the targets.
type TLS struct {
	Enabled       bool   `json:"enableTls,omitempty"`
	Credentials   string `json:"tlsCredentials,omitempty"`
	CertAuthority string `json:"tlsCertAuthority,omitempty"`
}

// stored is a Definition as the ConfigMap holds it. Skupper would send traffic to anything in
// targets, so the ingress-only objects are listed in a field of our own.
type stored struct {
	Definition
	IngressOnly []Target `json:"ingressOnly,omitempty"`
}

// Headless asks for a headless Service with a DNS name for each Pod of a StatefulSet.
type Headless struct {
	Name string `json:"name"`
	Size int32  `json:"size"`
	PortMap
}

// Target says where traffic goes: to the Pods of a selector, or to the endpoints of a Service.
type Target struct {
	Name string `json:"name,omitempty"`
	// Kind is a field of our own. Kind and Name identify the annotated object.
	Kind      string `json:"kind,omitempty"`
	Selector  string `json:"selector,omitempty"`
	Service   string `json:"service,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// IngressOnly marks an annotated object that defines the address and gets none of its traffic.
	IngressOnly bool `json:"-"`
	PortMap
}

// PortMap gives the target port for each port of a definition. A port that it doesn't list has the
// same number at the target.
type PortMap struct {
	// TargetPort is the old form's single target port. Decode copies it to TargetPorts.
	TargetPort  int32           `json:"targetPort,omitempty"`
	TargetPorts map[int32]int32 `json:"targetPorts,omitempty"`
	// TargetPortNames is a field of our own, because Skupper fails on a name in TargetPorts. It
	// takes precedence over TargetPorts.
	TargetPortNames map[int32]string `json:"targetPortNames,omitempty"`
}

// Number returns the number of a port's target port.
func (m PortMap) Number(port int32) int32 { return cmp.Or(m.TargetPorts[port], port) }

// Lookup returns the name of a port's target port or, if it has none, the number.
func (m PortMap) Lookup(port int32) intstr.IntOrString {
	if name := m.TargetPortNames[port]; name != "" {
		return intstr.FromString(name)
	}
	return intstr.FromInt32(m.Number(port))
}

// Set records a port's target port, unless that is empty.
func (m *PortMap) Set(port int32, to intstr.IntOrString) {
	switch {
	case to.StrVal != "":
		m.TargetPortNames = put(m.TargetPortNames, port, to.StrVal)
	case to.IntVal != 0:
		m.TargetPorts = put(m.TargetPorts, port, to.IntVal)
	}
}

func put[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

// Protocol is tcp, udp, http or http2.
type Protocol string

// appProtocols maps each valid protocol to its appProtocol. Skupper's http2 is HTTP/2 without TLS.
var appProtocols = map[Protocol]string{"tcp": "tcp", "udp": "udp", "http": "http", "http2": "kubernetes.io/h2c"}

// Transport returns the protocol of the Service's ports.
func (p Protocol) Transport() corev1.Protocol {
	if p == "udp" {
		return corev1.ProtocolUDP
	}
	return corev1.ProtocolTCP
}

// Check returns an error for an unknown protocol.
func (p Protocol) Check() error {
	if appProtocols[p] == "" {
		return kube.Errorf("%.80q is not a protocol", p).
			WithFix("use tcp, udp, http or http2")
	}
	return nil
}

// Decode reads an entry of either form. The result may still fail Check.
func Decode(text string) (Definition, error) {
	var entry stored
	if err := strictjson.Unmarshal([]byte(text), &entry); err != nil {
		return Definition{}, kube.Errorf("%.200s", err.Error()).
			WithFix(`write JSON such as {"address":"web","protocol":"tcp","ports":[80],` +
				`"targets":[{"selector":"app=web"}]}`)
	}
	d := entry.Definition
	for _, t := range entry.IngressOnly {
		d.Targets = append(d.Targets, Target{Name: t.Name, Kind: t.Kind, IngressOnly: true})
	}
	if len(d.Ports) == 0 && d.Port != 0 {
		d.Ports = []int32{d.Port}
	}
	d.eachPortMap(func(m *PortMap) {
		if len(m.TargetPorts) == 0 && len(d.Ports) > 0 {
			m.Set(d.Ports[0], intstr.FromInt32(m.TargetPort))
		}
	})
	return d, nil
}

// Encode writes a definition in both forms at once. The definition must have a port.
func (d Definition) Encode() string {
	ingressOnly := slices.DeleteFunc(slices.Clone(d.Targets), func(t Target) bool { return !t.IngressOnly })
	d.Port, d.Targets = d.Ports[0], d.Backends()
	if d.Headless != nil {
		d.Headless = new(*d.Headless)
	}
	d.eachPortMap(func(m *PortMap) { m.TargetPort = m.TargetPorts[d.Port] })
	text, err := json.Marshal(stored{d, ingressOnly})
	utilruntime.Must(err) // strings and numbers always encode
	return string(text)
}

// Backends returns the targets that get traffic.
func (d Definition) Backends() []Target {
	return slices.DeleteFunc(slices.Clone(d.Targets), func(t Target) bool { return t.IngressOnly })
}

func (d *Definition) eachPortMap(visit func(*PortMap)) {
	if d.Headless != nil {
		visit(&d.Headless.PortMap)
	}
	for i := range d.Targets {
		visit(&d.Targets[i].PortMap)
	}
}

// Resize sets headless.size in the text of an entry and leaves every other byte as it is. The
// entry must be a headless one that Decode accepts.
func Resize(text string, size int32) string {
	return editField(text, "headless", func(inner string) string {
		return editField(inner, "size", func(string) string { return fmt.Sprint(size) })
	})
}

// editField replaces or adds a field's value in a valid JSON object. If the field is repeated, it
// edits the last one, since that is the one a decoder keeps.
func editField(object, field string, edit func(old string) string) string {
	decoder := json.NewDecoder(strings.NewReader(object))
	_, _ = decoder.Token() // the opening brace
	var start, end int
	separator := ""
	for ; decoder.More(); separator = "," {
		var value json.RawMessage
		name, err := decoder.Token()
		utilruntime.Must(cmp.Or(err, decoder.Decode(&value)))
		if name == field {
			end = int(decoder.InputOffset())
			start = end - len(value)
		}
	}
	if end == 0 {
		brace := strings.LastIndex(object, "}")
		return fmt.Sprintf("%s%s%q:%s%s", object[:brace], separator, field, edit(""), object[brace:])
	}
	return object[:start] + edit(object[start:end]) + object[end:]
}

// IsLocal reports whether the entry was made in this cluster, by hand or from an annotation.
func (d Definition) IsLocal() bool { return d.Origin == OriginHand || d.Origin == OriginAnnotation }

// Check returns an error if the definition, which is stored under key, can't be served.
func (d Definition) Check(key plan.Key) error {
	if d.Address != key.Name {
		return kube.Errorf("its address is %.80q", d.Address).
			WithFix("make it the same as its key")
	}
	errs := []error{CheckAddress(d.Address), d.Protocol.Check(), checkPorts(d.Ports)}
	if d.Headless != nil && !IsObjectName(d.Headless.Name) {
		errs = append(errs, kube.Errorf("headless has no valid name").
			WithFix("give the StatefulSet's"))
	}
	for _, t := range d.Backends() {
		errs = append(errs, t.check(key.Namespace))
	}
	d.eachPortMap(func(m *PortMap) {
		for _, port := range d.Ports {
			errs = append(errs, checkPort(m.Lookup(port)), checkPort(intstr.FromInt32(m.Number(port))))
		}
	})
	return cmp.Or(errs...)
}

// IsObjectName reports whether a workload can have the name.
func IsObjectName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// CheckAddress returns an error if a Service can't have the address as its name.
func CheckAddress(address string) error {
	if len(validation.IsDNS1035Label(address)) > 0 {
		return kube.Errorf("the address %.80q can't name a Service", address).
			WithFix("use at most 63 of a-z, 0-9 and inner dashes, with a letter first")
	}
	return nil
}

func (t Target) check(namespace string) (err error) {
	switch {
	case (t.Selector == "") == (t.Service == ""):
		err = kube.Errorf("the target %.80q needs either a selector or a service", t.Name).
			WithFix("give exactly one")
	case t.Service != "":
		_, err = ParseServiceName(t.Service, cmp.Or(t.Namespace, namespace))
	case t.Namespace != "" && t.Namespace != namespace:
		err = kube.Errorf("the target %.80q selects Pods in another namespace", t.Name).
			WithFix("name an exported Service there instead")
	default:
		_, err = ParseSelector(t.Selector)
	}
	return err
}

// ServiceKey returns the Service that a target names. Its definition must have passed Check.
func (t Target) ServiceKey(namespace string) plan.Key {
	name, _ := ParseServiceName(t.Service, cmp.Or(t.Namespace, namespace))
	return name
}

// Pods returns a target's selector. Its definition must have passed Check.
func (t Target) Pods() labels.Set {
	set, _ := ParseSelector(t.Selector)
	return set
}

// serviceSuffix matches the end of a Service's full DNS name, in any cluster domain.
var serviceSuffix = regexp.MustCompile(`^([^.]+\.[^.]+)\.svc(\.[-a-z0-9]+)*\.?$`)

// ParseServiceName reads "name", "name.namespace" or a full DNS name such as
// "name.namespace.svc.cluster.local". It ignores case, as DNS does.
func ParseServiceName(text, namespace string) (plan.Key, error) {
	name, other, qualified := strings.Cut(serviceSuffix.ReplaceAllString(strings.ToLower(text), "$1"), ".")
	if qualified {
		namespace = other
	}
	if len(validation.IsDNS1123Label(name))+len(validation.IsDNS1123Label(namespace)) > 0 {
		return plan.Key{}, kube.Errorf("%.80q doesn't name a Service", text).
			WithFix("write NAME or NAME.NAMESPACE, or its full name in the cluster's DNS")
	}
	return plan.Key{Namespace: namespace, Name: name}, nil
}

// ParseSelector turns a label selector into a Service's selector. It returns an error if no
// Service's selector matches exactly the same Pods.
func ParseSelector(text string) (labels.Set, error) {
	requirements, err := labels.ParseToRequirements(text)
	exact := err == nil && len(requirements) > 0
	set := labels.Set{}
	for _, r := range requirements {
		value, single := labels.NewSelector().Add(r).RequiresExactMatch(r.Key())
		exact = exact && single && (!set.Has(r.Key()) || set[r.Key()] == value)
		set[r.Key()] = value
	}
	if !exact {
		return nil, kube.Errorf("no Service can select exactly the Pods of %.200q", text).
			WithFix("use only KEY=VALUE terms, or expose a Service that has such a selector")
	}
	return set, nil
}
