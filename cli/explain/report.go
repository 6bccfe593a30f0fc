package explain

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/svcbridge/svcbridge/cli/status"
	"github.com/svcbridge/svcbridge/kube"
)

// Result is the outcome of one step.
type Result string

// A step has one of these results. Only a broken step ends its route.
const (
	OK      Result = "ok"
	Warning Result = "warning"
	// Unseen means that the caller's rights or the given clusters don't show the step.
	Unseen Result = "unseen"
	Broken Result = "broken"
)

// Step is one thing that was looked at.
type Step struct {
	// Controller is "" for a step that all routes share.
	Controller string `json:"controller,omitempty"`
	Cluster    string `json:"cluster"`
	Result     Result `json:"result"`
	Detail     string `json:"detail"`
	Cure       string `json:"cure,omitempty"`
}

// Report is the steps of each route by which a Service may come.
type Report struct {
	Service string `json:"service"`
	// Result is Broken if a step is, OK if a route was seen to end at ready endpoints, and else Unseen.
	Result Result `json:"result"`
	Steps  []Step `json:"steps"`
}

// Print writes the report for a terminal.
func (r Report) Print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, step := range r.Steps {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", step.Result, step.Cluster, step.Controller, status.Printable(step.Detail))
		if step.Cure != "" {
			fmt.Fprintf(table, "\t\t\tcure: %s\n", status.Printable(step.Cure))
		}
	}
	if r.Result == Unseen {
		fmt.Fprintln(table, "\nNo step that could be seen is broken, but the last one could not be seen.")
	}
	return table.Flush()
}

// steps collects the steps of one route. It ignores those after a broken one.
type steps struct {
	controller string
	list       []Step
	// arrived is true once the route was seen to end at ready endpoints.
	arrived bool
	// isAside is true if the steps only say that a request could be hidden from the caller.
	isAside bool
}

func (s *steps) isBroken() bool {
	return slices.ContainsFunc(s.list, func(step Step) bool { return step.Result == Broken })
}

// add takes a message in the form of all of svcbridge's: the cause, a semicolon, and the cure.
func (s *steps) add(result Result, in *Cluster, format string, args ...any) {
	step := Step{Controller: s.controller, Cluster: in.Name, Result: result, Detail: kube.RedactText(fmt.Sprintf(format, args...))}
	if result != OK {
		step.Detail, step.Cure = splitCure(step.Detail)
	}
	if !s.isBroken() && !slices.Contains(s.list, step) {
		s.list = append(s.list, step)
	}
}

// counted returns a text such as "1 ready endpoint" or "2 ready endpoints".
func counted(count int, thing string) string {
	if count == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", count, thing)
}

// splitCure cuts at the first semicolon that is not in a quoted value.
func splitCure(message string) (cause, cure string) {
	quoted := false
	for i := 0; i < len(message); i++ {
		switch {
		case quoted && message[i] == '\\':
			i++
		case message[i] == '"':
			quoted = !quoted
		case !quoted && strings.HasPrefix(message[i:], "; "):
			return message[:i], message[i+2:]
		}
	}
	return message, ""
}
