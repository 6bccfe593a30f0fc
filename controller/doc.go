// Package controller runs the controllers, each of which is a sub-package.
// definition.go says what a controller must provide, reconciler.go what its work
// looks like, and services.go how its plans are applied.
//
// Of this module it may import controller/core, kube and their sub-packages,
// queue and metrics. It names no controller.
package controller
