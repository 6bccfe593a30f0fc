// Package writer makes the local cluster's Services and EndpointSlices match a
// plan. It is the only code in the daemon that writes them.
//
// Of this module it may import kube/informers, kube/meta, kube, queue and metrics.
package writer
