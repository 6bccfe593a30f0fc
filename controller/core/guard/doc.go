// Package guard decides whether something may be removed, or added. It knows only
// keys, counts and times, so it serves any kind of output.
//
// It imports nothing of this module.
package guard
