// Package explain follows one Service from its source to the local endpoints, and names the first step
// that is broken.
//
// It has no copy of any controller's rules. A controller declares its labels and annotations, in which
// optin.go looks for near misses. planner.go runs the controller itself as a dry run, with the caller's
// permissions, route.go finds its routes, and trace.go turns each into steps. pods.go looks behind a Service
// without endpoints, paths.go tells of lost paths, and daemon.go asks why a plan was not carried out.
//
// Of this module it may import cli's other packages, controller, controller/core and kube.
package explain
