// Package inspect says what a manager's reconcilers have and would do. The status, the metrics,
// `verify`, the trace of `explain` and the summary of an adoption are each written once here,
// for every controller.
//
// Of this module it may import controller, controller/core, kube and their sub-packages, and metrics.
package inspect
