// Package drain is the command that stores and removes a cluster's drains, and asks its
// readers what came of them.
//
// Of this module it may import what cli may.
package drain
