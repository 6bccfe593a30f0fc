// Package link gives the daemon of one cluster a read-only account in another, and takes it
// away again, for `svcbridge link` and `svcbridge unlink`.
//
// Of this module it may import cli/command, kube and its sub-packages, and manifests.
package link
