// Package kube has what all code that talks to an API server needs: clients, the
// meaning of their errors, and leader election.
//
// Of this module it may import only metrics.
package kube
