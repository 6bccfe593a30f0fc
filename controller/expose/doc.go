// Package expose exports the workloads and Services that have an annotation. It works in two steps:
//
//   - The definer (definer.go, planned in draft.go) turns annotations into service definitions in
//     a ConfigMap, to which users may add their own.
//   - The exporter (exporter.go, planned in plan.go and builder.go) turns each definition into an
//     exported Service, which other clusters mirror.
//
// Of this module it may import its sub-package definition, controller, controller/core, kube, queue
// and metrics, and no other controller.
package expose
