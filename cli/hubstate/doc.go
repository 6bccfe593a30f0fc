// Package hubstate reads a hub's members and drains, for the commands that its administrators run.
//
// Of this module it may import controller/core/report, and kube and its sub-packages.
package hubstate
