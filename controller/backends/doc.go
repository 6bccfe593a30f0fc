// Package backends splits the traffic of a user's Service without a selector among other Services of
// its namespace, by the weights in its annotation. kube-proxy has no weights, so a backend gets its share
// by the number of its endpoints that are listed as ready.
//
// Of this module it may import controller, controller/core, kube and their sub-packages,
// queue and metrics. It imports no other controller.
package backends
