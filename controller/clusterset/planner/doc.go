// Package planner decides what merged Services and in-place slices look like: who is a
// member, how their specs merge, and who gets traffic. It makes no request.
//
// Of this module it may import controller, controller/core, kube and their sub-packages.
package planner
