package report

import (
	"cmp"

	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// Drain is a part of a cluster that is taken out of service. The zero value is the whole
// cluster, and one without a name is a namespace.
type Drain struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

// DrainOf returns what is drained by the annotation on the Service of a name.
func DrainOf(service cache.ObjectName) Drain {
	switch {
	case service == meta.ClusterDrainMarker:
		return Drain{}
	case service.Name == meta.DrainMarker:
		return Drain{Namespace: service.Namespace}
	}
	return Drain(service)
}

// Service is the reverse of DrainOf.
func (d Drain) Service() cache.ObjectName {
	if d.Namespace == "" {
		return meta.ClusterDrainMarker
	}
	return cache.NewObjectName(d.Namespace, cmp.Or(d.Name, meta.DrainMarker))
}

// Covers reports whether the drain applies to the Service of a name.
func (d Drain) Covers(service cache.ObjectName) bool {
	return d.Namespace == "" || d.Namespace == service.Namespace && (d.Name == "" || d.Name == service.Name)
}

// Scope returns cluster, namespace or service.
func (d Drain) Scope() string {
	switch {
	case d.Namespace == "":
		return "cluster"
	case d.Name == "":
		return "namespace"
	}
	return "service"
}

func (d Drain) String() string {
	switch {
	case d.Namespace == "":
		return "the whole cluster"
	case d.Name == "":
		return "the namespace " + d.Namespace
	}
	return "the Service " + d.Namespace + "/" + d.Name
}

// Drains is what is known of one source's drains.
type Drains struct {
	List []Drain
	// Incomplete is true if a drain of the whole cluster would go unseen.
	Incomplete bool
}

// Warnings returns what the status says about the drains.
func (d Drains) Warnings() (warnings []string) {
	var parts []string
	for _, drain := range d.List {
		parts = append(parts, drain.String())
	}
	if len(parts) > 0 {
		warnings = append(warnings, "drained: "+kube.Sample(parts)+"; `svcbridge drain --undo` ends that")
	}
	if d.Incomplete {
		warnings = append(warnings, "its account may not watch the Service "+meta.ClusterDrainMarker.String()+
			", so a drain of the whole cluster has no effect here; grant that right, or drain the namespace")
	}
	return warnings
}
