// Package config is the daemon's typed configuration, and the one way into it.
//
// A setting is declared once, as a flag in a Section. Its variable, its key in the file of --config,
// its JSON schema and its row in the docs all follow from that. A Loader joins the daemon's sections
// with the controllers', reads the file beneath the flags, and checks the result. It then provides
// the remotes, which are the only part of the file that may change while the daemon runs.
//
// Of this module it may import controller/core, kube and their sub-packages.
package config
