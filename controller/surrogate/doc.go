// Package surrogate gives a stable name to each subset of a Service's Pods, and a twin
// name that falls back to all Pods while the subset is not ready.
//
// Of this module it may import controller, controller/core, kube and their sub-packages,
// queue and metrics. It imports no other controller.
package surrogate
