// Package consul makes one local Service for each service in a Consul catalog.
//
// The watcher (watcher.go) keeps a cache of the catalog (catalog.go) current through a read-only
// client (client.go). answers.go and dump.go tell it which services to read again. The planner
// (plan.go) turns each cached service into a Service, and hidden.go keeps what the token's ACLs may
// only be hiding, or what Consul has lost with its data (dataloss.go).
//
// Of this module it may import controller, controller/core, kube, queue and metrics, and no other
// controller.
package consul
