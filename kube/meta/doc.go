// Package meta has svcbridge's labels, annotations and generated names, the types
// in which a planner describes a Service, and pure functions on API objects.
//
// It makes no request. Of this module it imports at most kube.
package meta
