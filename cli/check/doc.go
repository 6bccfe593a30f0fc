// Package check tests the connections and permissions that a daemon needs, for
// `svcbridge check`.
//
// Of this module it may import controller, controller/core, kube and their sub-packages,
// and cli/status.
package check
