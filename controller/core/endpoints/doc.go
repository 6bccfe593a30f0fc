// Package endpoints is the one way from a source's addresses to a Service's slices:
//
//	addresses → resolve → valid and allowed → limit → probes and path → route → zone hints
//
// Every stage that can drop an endpoint comes before routing, so a planner routes only among
// endpoints that will be written. The package makes no request.
//
// Of this module it may import controller/core, kube and their sub-packages.
package endpoints
