// Package command has what the subcommands share: the flags that choose a cluster and an
// output format, and the errors that decide the exit code.
//
// Of this module it may import controller/core/config, kube and its sub-packages.
package command
