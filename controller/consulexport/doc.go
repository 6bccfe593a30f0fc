// Package consulexport registers the local cluster's Services in a Consul catalog, in the same form
// as consul-k8s' catalog sync.
//
// A key is the name of a Consul service, because an instance in Consul doesn't tell which Service it
// came from, and several Services may share a name. members.go finds a key's Services. The planner
// (plan.go, with builder.go for each Service) turns them into instances, and diff.go compares those
// with the cached catalog (catalog.go). sync.go decides which of the changes may be made, and node.go
// makes them.
//
// Of this module it may import controller, controller/core, kube, queue and metrics, and no other
// controller.
package consulexport
