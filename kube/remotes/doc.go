// Package remotes loads the connections to remote clusters, and starts and stops
// their informers as a Provider's list of them changes.
//
// Of this module it may import kube/cloudauth, kube/hub, kube/informers, kube/meta, kube and metrics.
package remotes
