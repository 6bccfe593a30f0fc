// Package cli is svcbridge's command line: its subcommands, their flags, and the
// daemon's HTTP routes.
//
// It may import any package of this module except a controller, which main hands to it.
package cli
