// Package report keeps what happened to each key, and tells people about it in
// the status, the log and Events.
//
// Of this module it may import controller/core/plan, kube and its sub-packages,
// and metrics.
package report
