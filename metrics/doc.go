// Package metrics holds every Prometheus collector of svcbridge. No metric has a label
// per Service, so the number of series depends on the configuration and not on the
// workload.
//
// It imports nothing of this module.
package metrics
