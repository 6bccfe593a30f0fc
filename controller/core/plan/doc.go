// Package plan has the Plan that a planner returns, and the pure helpers that
// planners share.
//
// It makes no request. Of this module it may import kube and its sub-packages.
package plan
