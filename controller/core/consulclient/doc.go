// Package consulclient is the connection to Consul that the controllers consul and consul-export
// share: its flags and variables (options.go), its requests and their errors (client.go), and its
// token, which may come from a login (token.go).
//
// Of this module it may import controller/core/config, kube and metrics.
package consulclient
