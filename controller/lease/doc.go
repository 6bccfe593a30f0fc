// Package lease makes one local Service for each name in the Lease registry.
//
// Of this module it may import controller, controller/core, kube and their sub-packages,
// queue, metrics and registry. It imports no other controller.
package lease
