package controller

import "k8s.io/apimachinery/pkg/labels"

// OptInKeys are the labels and annotations by which users ask for a controller. With them `explain` tells
// why the controller doesn't see an object. For all that follows, it runs the controller's own planner.
type OptInKeys struct {
	// Selector, if set, matches the Services of other clusters that ask for the controller.
	Selector labels.Selector
	// Requests are the annotations with which a local Service asks for it.
	Requests []string
	// AsLabels is true if a request may be a label too, and OnWorkloads if it may be on a
	// Deployment, a StatefulSet or a DaemonSet.
	AsLabels, OnWorkloads bool
	// Options are the further annotations that it reads.
	Options []string
	// Namespace is set if its sources are not Kubernetes objects of the users. All its Services are
	// in that namespace then, and Hint says how to get one.
	Namespace, Hint string
	// NeedsConsul is true if it can plan nothing without reading Consul.
	NeedsConsul bool
}
