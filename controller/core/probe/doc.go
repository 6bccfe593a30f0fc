// Package probe tests what can be reached from the daemon. The Prober tests single
// endpoints, and the PathChecker the network path to each remote. Both dial in the
// background, and planners apply their results without any I/O.
//
// Of this module it may import controller/core, kube and their sub-packages, queue and
// metrics.
package probe
