// Package features has the property test that draws all features together. It runs the real
// controllers, writer and status on API servers in memory.
//
// A new feature joins it with a field in a cluster's model, a step that changes that field, and its
// effect on what a cluster offers.
package features
