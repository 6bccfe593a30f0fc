// Package link gives the daemon of one cluster an account in another, and takes it away again: a read-only
// one for `svcbridge link` and `unlink`, and that of a hub's member for `svcbridge hub join` and `hub leave`.
//
// Of this module it may import cli/command, cli/hubstate, controller/core/report, kube and its sub-packages,
// and manifests.
package link
