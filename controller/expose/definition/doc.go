// Package definition reads, checks and writes the entries of the expose controller's ConfigMap.
//
// The format is Skupper v1's. Its old form has one port, and its new form has a list. Readers of
// either form ignore unknown fields, so Encode writes both forms at once and adds fields of our own.
//
// The package makes no request. Of this module it may import only controller/core/plan.
package definition
