// Package poll repeats a check, such as a DNS lookup, for as long as some plan depends on
// its result. Planners read the latest result, and so stay free of I/O.
//
// Of this module it may import controller/core, kube and their sub-packages, queue and
// metrics.
package poll
