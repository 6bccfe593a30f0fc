// Package queue provides the named, rate-limited work queue with two priority lanes, and
// an index of the keys that depend on a name.
//
// Of this module it may import only metrics.
package queue
