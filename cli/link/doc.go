// Package link gives the daemon of one cluster a read-only account in another, for
// `svcbridge link`.
//
// Of this module it may import kube and its sub-packages, and manifests.
package link
