package expose

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/expose/definition"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// dialect is one set of annotations.
type dialect struct {
	protocol, address, port, target, headless string
	// firstPortOnly keeps a switch from Skupper from exposing more than before.
	firstPortOnly bool
}

var (
	native  = &dialect{meta.Prefix + "expose", meta.Prefix + "address", meta.Prefix + "port", meta.Prefix + "target", meta.Prefix + "headless", false}
	skupper = &dialect{"skupper.io/proxy", "skupper.io/address", "skupper.io/port", "skupper.io/target", "skupper.io/headless", true}
)

// serviceLookup returns a cached Service, or nil.
type serviceLookup func(plan.Key) *corev1.Service

func (o *object) annotation(key string) (string, bool) {
	text, set := o.annotations[key]
	return strings.TrimSpace(text), set
}

// address returns the address that an annotated object asks for, valid or not.
func (o *object) address() string {
	if address, set := o.annotation(o.dialect.address); set {
		return address
	}
	return o.ref.Name
}

// claim returns the definition that an annotated object would have on its own.
func (o *object) claim(services serviceLookup) (definition.Definition, error) {
	text, _ := o.annotation(o.dialect.protocol)
	d := definition.Definition{Address: o.address(), Protocol: definition.Protocol(text), Origin: definition.OriginAnnotation}
	t, err := o.target()
	perPod, headlessErr := o.isHeadless()
	if err := cmp.Or(blame(o.dialect.protocol, d.Protocol.Check()), blame(o.dialect.address, definition.CheckAddress(d.Address)), err, headlessErr); err != nil {
		return definition.Definition{}, err
	}
	if text, set := o.annotation(o.dialect.port); set {
		d.Ports, t.PortMap, err = definition.ParsePorts(text)
	} else {
		d.Ports, err = o.defaultPorts(d.Protocol, t, services)
	}
	if err == nil && t.Selector != "" {
		t.PortMap, err = o.podPorts(d, t.PortMap)
	}
	if err != nil {
		return definition.Definition{}, blame(o.dialect.port, err)
	}
	d.Targets = []definition.Target{t}
	if perPod {
		d.Headless = &definition.Headless{Name: o.ref.Name, Size: o.replicas, PortMap: t.PortMap}
	}
	return d, nil
}

func blame(annotation string, err error) error {
	if err != nil {
		return fmt.Errorf("annotation %s: %w", annotation, err)
	}
	return nil
}

// target returns the object's target, as yet without ports.
func (o *object) target() (definition.Target, error) {
	t := definition.Target{Name: o.ref.Name, Kind: o.ref.Kind}
	if other, set := o.annotation(o.dialect.target); set {
		if o.ref.Kind != kindService {
			return t, blame(o.dialect.target, errors.New("only a Service can have a target; remove it"))
		}
		t.Service = other
		_, err := definition.ParseServiceName(other, o.ref.Namespace)
		return t, blame(o.dialect.target, err)
	}
	if o.ref.Kind == kindService && len(o.selector.MatchLabels) == 0 {
		t.Service = o.ref.Name // someone else writes its slices
		return t, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&o.selector)
	if err != nil {
		return t, err
	}
	set, err := definition.ParseSelector(selector.String())
	t.Selector = labels.FormatLabels(set)
	return t, err
}

func (o *object) isHeadless() (bool, error) {
	text, set := o.annotation(o.dialect.headless)
	if !set {
		return false, nil
	}
	perPod, err := strconv.ParseBool(cmp.Or(text, "true"))
	switch {
	case err != nil:
		err = fmt.Errorf("%.80q is neither true nor false; write one of them", text)
	case perPod && o.ref.Kind != kindStatefulSet:
		err = errors.New("only the Pods of a StatefulSet have names of their own; remove it")
	}
	return perPod, blame(o.dialect.headless, err)
}

func (o *object) defaultPorts(p definition.Protocol, t definition.Target, services serviceLookup) ([]int32, error) {
	ports := numbersOf(portsFor(p, o.ports))
	if len(ports) == 0 && t.Service != "" {
		svc, err := targetService(t.ServiceKey(o.ref.Namespace), o.ref.Namespace, services)
		if err != nil {
			return nil, fmt.Errorf("it is not set, and %w", err)
		}
		ports = numbersOf(portsFor(p, svc.Spec.Ports))
	}
	switch {
	case len(ports) == 0 && p == "http":
		return []int32{80}, nil
	case len(ports) == 0:
		return nil, fmt.Errorf("it is not set, and no %s port is declared; set it, as in 80 or 80:8080", p.Transport())
	case o.dialect.firstPortOnly:
		return ports[:1], nil
	}
	return ports, nil
}

// podPorts returns the Pods' port for each of a definition's. asked is what
// the annotation has after its colons.
func (o *object) podPorts(d definition.Definition, asked definition.PortMap) (definition.PortMap, error) {
	var leads definition.PortMap
	declared := portsFor(d.Protocol, o.ports)
	for _, port := range d.Ports {
		to := asked.Lookup(port)
		switch own := findPort(declared, to); {
		case asked.TargetPorts[port] != 0: // a number after the colon is always the Pods'
		case own != nil && o.ref.Kind == kindService:
			to = own.TargetPort
		case own != nil && slices.Contains(o.sidecarPorts, own.Port):
			// Older EndpointSlice controllers don't look for a port's name in sidecars.
			to = intstr.FromInt32(own.Port)
		case own != nil:
			leads.Set(port, intstr.FromInt32(own.Port)) // for readers that know no names
		case to.Type == intstr.String && (o.ref.Kind != kindService || len(validation.IsValidPortName(to.StrVal)) > 0):
			return definition.PortMap{}, fmt.Errorf("no %s port is named %q; declare it, or give its number", d.Protocol.Transport(), to.StrVal)
		}
		leads.Set(port, to)
	}
	return leads, nil
}

// targetService returns a Service that definitions in a namespace may use. The
// error doesn't tell a private Service of another namespace from a missing one.
func targetService(name plan.Key, namespace string, services serviceLookup) (*corev1.Service, error) {
	svc := services(name)
	switch {
	case name.Namespace != namespace && (svc == nil || svc.Labels[meta.LabelExport] != "true"):
		return nil, fmt.Errorf("the target %s is in another namespace, and is missing or not exported; label it %s=true", name, meta.LabelExport)
	case svc == nil:
		return nil, fmt.Errorf("the target %s doesn't exist; create that Service, or name another", name)
	case svc.Spec.Type == corev1.ServiceTypeExternalName:
		return nil, fmt.Errorf("the target %s is an ExternalName Service and has no endpoints; label it %s=true instead", name, meta.LabelExport)
	}
	return svc, nil
}
