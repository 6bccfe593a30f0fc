// Package address chooses the addresses through which a remote's Service is reached: those
// of its Pods, its load balancer or its nodes. It makes no request.
//
// Of this module it may import controller/core, kube and their sub-packages, queue and
// metrics.
package address
