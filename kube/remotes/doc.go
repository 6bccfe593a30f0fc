// Package remotes knows which remote clusters are configured, loads their
// kubeconfigs, and starts and stops their informers.
//
// Of this module it may import kube/informers, kube/meta, kube and metrics.
package remotes
