// Package publisher keeps this cluster's exports on a hub, and tells the hub's readers when they are complete.
//
// Of this module it may import the other packages in controller/core, kube and its sub-packages, and queue.
package publisher
