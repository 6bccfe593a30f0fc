// Package informers keeps a cluster's objects in caches, and says whether those
// can be trusted. health.go decides when a source turns unhealthy.
//
// Of this module it may import kube/meta, kube and metrics.
package informers
