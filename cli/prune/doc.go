// Package prune finds and deletes generated objects for `svcbridge prune`.
//
// Of this module it may import kube and its sub-packages.
package prune
