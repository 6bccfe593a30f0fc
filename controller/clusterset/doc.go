// Package clusterset merges the Services of one namespace and name, from the local
// cluster and every remote, into one. It implements the Multi-Cluster Services API
// (KEP-1645) on top of that merge, and adds failover.
//
// Of this module it may import its planner, controller, controller/core, kube and their sub-packages,
// queue and metrics. It imports no other controller.
package clusterset
