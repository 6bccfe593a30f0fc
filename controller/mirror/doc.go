// Package mirror makes one local Service for each exported Service of a remote cluster.
//
// Of this module it may import controller, controller/core, kube and their sub-packages,
// queue and metrics. It imports no other controller.
package mirror
