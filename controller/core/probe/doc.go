// Package probe tests whether endpoints can be reached from the daemon. The Prober dials
// in the background, and a Stage applies its results to a plan without any I/O.
//
// Of this module it may import controller/core, kube and their sub-packages, queue and
// metrics.
package probe
