// Package external gives a user's Service without a selector the endpoints that its
// annotation names: IP addresses, and host names that are kept resolved.
//
// Of this module it may import controller, controller/core, kube and their sub-packages,
// queue and metrics. It imports no other controller.
package external
