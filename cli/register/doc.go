// Package register has the commands for the Lease registry: register and lookup.
//
// Of this module it may import what cli may.
package register
