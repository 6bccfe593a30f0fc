package definition

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	strictjson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/controller/core/plan"
)

// The origins of a local definition. Any other belongs to another site.
const (
	OriginHand       = ""
	OriginAnnotation = "annotation"
)

// Definition is one entry.
type Definition struct {
	Address  string   `json:"address"`
	Protocol Protocol `json:"protocol"`
	// Port is the old form's. After decoding, Ports has it too.
	Port     int32     `json:"port,omitempty"`
	Ports    []int32   `json:"ports"`
	Headless *Headless `json:"headless,omitempty"`
	Targets  []Target  `json:"targets"`
	Origin   string    `json:"origin,omitempty"`
}

// Headless asks for per-Pod names for a StatefulSet.
type Headless struct {
	Name string `json:"name"`
	Size int32  `json:"size"`
	PortMap
}

// Target is some Pods, or the endpoints of a Service.
type Target struct {
	Name string `json:"name,omitempty"`
	// Kind is our addition. With Name, it is the object that has the annotation.
	Kind      string `json:"kind,omitempty"`
	Selector  string `json:"selector,omitempty"`
	Service   string `json:"service,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	PortMap
}

// PortMap says where a definition's ports lead. A missing one leads to itself.
type PortMap struct {
	// TargetPort is the old form's. After decoding, TargetPorts has it too.
	TargetPort  int32           `json:"targetPort,omitempty"`
	TargetPorts map[int32]int32 `json:"targetPorts,omitempty"`
	// TargetPortNames is our addition, as other readers fail on a name among
	// the numbers. It goes before TargetPorts.
	TargetPortNames map[int32]string `json:"targetPortNames,omitempty"`
}

func (m PortMap) Number(port int32) int32 { return cmp.Or(m.TargetPorts[port], port) }

func (m PortMap) Lookup(port int32) intstr.IntOrString {
	if name := m.TargetPortNames[port]; name != "" {
		return intstr.FromString(name)
	}
	return intstr.FromInt32(m.Number(port))
}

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

type Protocol string

// appProtocols has every protocol. Skupper's http2 is without TLS.
var appProtocols = map[Protocol]string{"tcp": "tcp", "udp": "udp", "http": "http", "http2": "kubernetes.io/h2c"}

func (p Protocol) Transport() corev1.Protocol {
	if p == "udp" {
		return corev1.ProtocolUDP
	}
	return corev1.ProtocolTCP
}

func (p Protocol) Check() error {
	if appProtocols[p] == "" {
		return fmt.Errorf("%.80q is not a protocol; use tcp, udp, http or http2", p)
	}
	return nil
}

// Decode reads an entry of either form. The result may still fail check.
func Decode(text string) (Definition, error) {
	var d Definition
	if err := strictjson.Unmarshal([]byte(text), &d); err != nil {
		return Definition{}, fmt.Errorf(`%.200s; write JSON such as {"address":"web","protocol":"tcp","ports":[80],"targets":[{"selector":"app=web"}]}`, err.Error())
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

// Encode writes a definition that has a port, in both forms at once.
func (d Definition) Encode() string {
	d.Port, d.Targets = d.Ports[0], slices.Clone(d.Targets)
	if d.Headless != nil {
		d.Headless = new(*d.Headless)
	}
	d.eachPortMap(func(m *PortMap) { m.TargetPort = m.TargetPorts[d.Port] })
	text, err := json.Marshal(d)
	utilruntime.Must(err) // strings and numbers always encode
	return string(text)
}

func (d *Definition) eachPortMap(visit func(*PortMap)) {
	if d.Headless != nil {
		visit(&d.Headless.PortMap)
	}
	for i := range d.Targets {
		visit(&d.Targets[i].PortMap)
	}
}

// Resize changes the size in a headless entry that decodes, and no other byte.
func Resize(text string, size int32) string {
	return editField(text, "headless", func(inner string) string {
		return editField(inner, "size", func(string) string { return fmt.Sprint(size) })
	})
}

// editField replaces or adds a field's value in a valid JSON object. Of several
// fields with that name it takes the last, which is the one that counts.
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

func (d Definition) IsLocal() bool { return d.Origin == OriginHand || d.Origin == OriginAnnotation }

// Check returns an error unless the definition, found under key, can be served.
func (d Definition) Check(key plan.Key) error {
	if d.Address != key.Name {
		return fmt.Errorf("its address is %.80q; make it the same as its key", d.Address)
	}
	errs := []error{CheckAddress(d.Address), d.Protocol.Check(), checkPorts(d.Ports)}
	if d.Headless != nil && !IsObjectName(d.Headless.Name) {
		errs = append(errs, errors.New("headless has no valid name; give the StatefulSet's"))
	}
	for _, t := range d.Targets {
		errs = append(errs, t.check(key.Namespace))
	}
	d.eachPortMap(func(m *PortMap) {
		for _, port := range d.Ports {
			errs = append(errs, checkPort(m.Lookup(port)), checkPort(intstr.FromInt32(m.Number(port))))
		}
	})
	return cmp.Or(errs...)
}

func IsObjectName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func CheckAddress(address string) error {
	if len(validation.IsDNS1035Label(address)) > 0 {
		return fmt.Errorf("the address %.80q can't name a Service; use at most 63 of a-z, 0-9 and inner dashes, with a letter first", address)
	}
	return nil
}

func (t Target) check(namespace string) (err error) {
	switch {
	case (t.Selector == "") == (t.Service == ""):
		err = fmt.Errorf("the target %.80q needs either a selector or a service; give exactly one", t.Name)
	case t.Service != "":
		_, err = ParseServiceName(t.Service, cmp.Or(t.Namespace, namespace))
	case t.Namespace != "" && t.Namespace != namespace:
		err = fmt.Errorf("the target %.80q selects Pods in another namespace; name an exported Service there instead", t.Name)
	default:
		_, err = ParseSelector(t.Selector)
	}
	return err
}

// ServiceKey returns the Service that a checked target names.
func (t Target) ServiceKey(namespace string) plan.Key {
	name, _ := ParseServiceName(t.Service, cmp.Or(t.Namespace, namespace))
	return name
}

// Pods returns the selector of a checked target.
func (t Target) Pods() labels.Set {
	set, _ := ParseSelector(t.Selector)
	return set
}

// ParseServiceName reads "name" or "name.namespace".
func ParseServiceName(text, namespace string) (plan.Key, error) {
	name, other, qualified := strings.Cut(text, ".")
	if qualified {
		namespace = other
	}
	if len(validation.IsDNS1123Label(name))+len(validation.IsDNS1123Label(namespace)) > 0 {
		return plan.Key{}, fmt.Errorf("%.80q doesn't name a Service; write NAME or NAME.NAMESPACE", text)
	}
	return plan.Key{Namespace: namespace, Name: name}, nil
}

// ParseSelector returns the Service selector that matches exactly the same Pods.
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
		return nil, fmt.Errorf("no Service can select exactly the Pods of %.200q; use only KEY=VALUE terms, or expose a Service that has such a selector", text)
	}
	return set, nil
}
