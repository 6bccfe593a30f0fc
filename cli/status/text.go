package status

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/svcbridge/svcbridge/controller/core/report"
)

// Print writes a status for a terminal.
func Print(s report.Status, out io.Writer) error {
	v := newView(s, time.Now())
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	line := func(cells ...string) {
		for i := range cells {
			cells[i] = Printable(cells[i])
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	line(v.Title)
	line()
	sourceLine := func(name, state, age, services, path, reason string) {
		if v.HasPaths {
			line(name, state, age, services, path, reason)
		} else {
			line(name, state, age, services, reason)
		}
	}
	sourceLine("SOURCE", "STATE", "FOR", "SERVICES", "PATH", "REASON")
	for _, source := range v.Sources {
		sourceLine(source.Name, source.State, source.Age, cmp.Or(describeCounts(source.Services), none),
			source.PathState, source.Reason)
	}
	for _, source := range v.Sources {
		for _, warning := range source.Warnings {
			line("Warning: " + source.Name + ": " + warning)
		}
	}
	line()
	if len(v.Services) > 0 {
		line("SERVICE", "CONTROLLER", "ORIGIN", "READY", "STATE", "REASON")
		for _, row := range v.Services {
			line(localName(row), row.Controller, row.Origin, fmt.Sprint(row.ReadyEndpoints), string(row.State),
				row.Reason)
		}
		line()
	}
	line(v.Summary)
	return table.Flush()
}

// Printable replaces control characters by spaces, so that text from a source
// can neither break a table nor command the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
