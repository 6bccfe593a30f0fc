package expose

import (
	"cmp"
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
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// annotationKeys names the annotations of one tool.
type annotationKeys struct {
	protocol, address, port, target, headless string
}

var (
	nativeKeys = &annotationKeys{
		meta.Prefix + "expose", meta.Prefix + "address", meta.Prefix + "port", meta.Prefix + "target",
		meta.Prefix + "headless",
	}
	skupperKeys = &annotationKeys{
		"skupper.io/proxy", "skupper.io/address", "skupper.io/port", "skupper.io/target", "skupper.io/headless",
	}
)

// serviceLookup returns a cached Service, or nil.
type serviceLookup func(plan.Key) *corev1.Service

func (o *object) annotation(key string) (string, bool) {
	text, set := o.annotations[key]
	return strings.TrimSpace(text), set
}

// address returns the address that an annotated object asks for, valid or not.
func (o *object) address() string {
	if address, set := o.annotation(o.keys.address); set {
		return address
	}
	if headless, _ := o.isHeadless(); headless && o.keys == skupperKeys {
		return cmp.Or(o.serviceName, o.ref.Name)
	}
	return o.ref.Name
}

// toDefinition returns the definition that an annotated object asks for, before it is merged with
// those of other objects on the same address.
func (o *object) toDefinition(services serviceLookup) (definition.Definition, error) {
	// The Service's own selector is not used if it is ingress-only or names a target.
	if _, hasTarget := o.annotation(o.keys.target); !hasTarget && !o.isIngressOnly() {
		var err error
		if o, err = o.beforeRouter(); err != nil {
			return definition.Definition{}, err
		}
	}
	text, _ := o.annotation(o.keys.protocol)
	d := definition.Definition{
		Address: o.address(), Protocol: definition.Protocol(text), Origin: definition.OriginAnnotation,
	}
	t, err := o.target()
	headless, headlessErr := o.isHeadless()
	if err := cmp.Or(annotationError(o.keys.protocol, d.Protocol.Check()),
		annotationError(o.keys.address, definition.CheckAddress(d.Address)), err, headlessErr); err != nil {
		return definition.Definition{}, err
	}
	if text, set := o.annotation(o.keys.port); set {
		d.Ports, t.PortMap, err = definition.ParsePorts(text)
	} else {
		d.Ports, err = o.defaultPorts(d.Protocol, t, services)
	}
	if err == nil && t.Selector != "" {
		t.PortMap, err = o.podPorts(d, t.PortMap)
	}
	if err != nil {
		return definition.Definition{}, annotationError(o.keys.port, err)
	}
	if o.keys == skupperKeys {
		d.Credentials, _ = o.annotation(skupperTLSCert)
		d.CertAuthority, _ = o.annotation(skupperTLSTrust)
	}
	if t.IngressOnly {
		t.PortMap = definition.PortMap{}
	}
	d.Targets = []definition.Target{t}
	if headless && !t.IngressOnly {
		d.Headless = &definition.Headless{Name: o.ref.Name, Size: o.replicas, PortMap: t.PortMap}
	}
	return d, nil
}

func annotationError(annotation string, err error) error {
	if err != nil {
		return fmt.Errorf("annotation %s: %w", annotation, err)
	}
	return nil
}

// target returns the object's target. The caller fills in its ports.
func (o *object) target() (definition.Target, error) {
	t := definition.Target{Name: o.ref.Name, Kind: o.ref.Kind, IngressOnly: o.isIngressOnly()}
	if t.IngressOnly {
		return t, nil
	}
	if other, set := o.annotation(o.keys.target); set {
		if o.ref.Kind != kindService {
			return t, annotationError(o.keys.target, kube.Errorf("only a Service can have a target").
				WithFix("remove it"))
		}
		t.Service = other
		_, err := definition.ParseServiceName(other, o.ref.Namespace)
		return t, annotationError(o.keys.target, err)
	}
	if o.ref.Kind == kindService && len(o.selector.MatchLabels) == 0 {
		t.Service = o.ref.Name // It has no selector, so its slices are copied.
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
	text, set := o.annotation(o.keys.headless)
	if !set {
		return false, nil
	}
	headless, err := strconv.ParseBool(cmp.Or(text, "true"))
	switch {
	case err != nil:
		err = kube.Errorf("%.80q is neither true nor false", text).
			WithFix("write one of them")
	case headless && o.ref.Kind != kindStatefulSet:
		err = kube.Errorf("only the Pods of a StatefulSet have names of their own").
			WithFix("remove it")
	}
	return headless, annotationError(o.keys.headless, err)
}

func (o *object) defaultPorts(p definition.Protocol, t definition.Target, services serviceLookup) ([]int32, error) {
	ports := numbersOf(portsFor(p, o.ports))
	if o.keys == skupperKeys {
		ports = numbersOf(o.skupperPorts(p))
	}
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
		return nil, kube.Errorf("it is not set, and no %s port is declared", p.Transport()).
			WithFix("set it, as in 80 or 80:8080")
	}
	return ports, nil
}

// podPorts maps each port of a definition to the Pods' port. asked holds the target ports that the
// port annotation gives after its colons.
func (o *object) podPorts(d definition.Definition, asked definition.PortMap) (definition.PortMap, error) {
	var targetPorts definition.PortMap
	declared := portsFor(d.Protocol, o.ports)
	for _, port := range d.Ports {
		to := asked.Lookup(port)
		switch own := findPort(declared, to); {
		case asked.TargetPorts[port] != 0: // A number after the colon is always the Pods' port.
		case own != nil && o.ref.Kind == kindService:
			to = own.TargetPort
		case own != nil && slices.Contains(o.sidecarPorts, own.Port):
			// Use the number, because older EndpointSlice controllers don't look for a port's name
			// in sidecars.
			to = intstr.FromInt32(own.Port)
		case own != nil:
			targetPorts.Set(port, intstr.FromInt32(own.Port)) // Skupper reads only the number.
		case to.Type == intstr.String && (o.ref.Kind != kindService || len(validation.IsValidPortName(to.StrVal)) > 0):
			return definition.PortMap{}, kube.Errorf("no %s port is named %q", d.Protocol.Transport(), to.StrVal).
				WithFix("declare it, or give its number")
		}
		targetPorts.Set(port, to)
	}
	return targetPorts, nil
}

// targetService returns the Service of a name, if definitions in namespace may use it as a target.
// For another namespace, the error is the same whether the Service is missing or not exported, so
// that it reveals nothing about that namespace.
func targetService(name plan.Key, namespace string, services serviceLookup) (*corev1.Service, error) {
	svc := services(name)
	switch {
	case name.Namespace != namespace && (svc == nil || svc.Labels[meta.LabelExport] != "true"):
		return nil, kube.Errorf("the target %s is in another namespace, and is missing or not exported", name).
			WithFix("label it %s=true", meta.LabelExport)
	case svc == nil:
		return nil, kube.Errorf("the target %s doesn't exist", name).
			WithFix("create that Service, or name another")
	case svc.Spec.Type == corev1.ServiceTypeExternalName:
		return nil, kube.Errorf("the target %s is an ExternalName Service and has no endpoints", name).
			WithFix("label it %s=true instead", meta.LabelExport)
	}
	return svc, nil
}
