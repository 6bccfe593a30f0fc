// Package resolve turns host names into addresses. The Resolver asks DNS in the
// background, and Names gives one plan the answers without any I/O.
//
// Of this module it may import controller/core, kube and their sub-packages, queue and
// metrics.
package resolve
