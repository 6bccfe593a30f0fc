package check

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/svcbridge/svcbridge/cli/status"
	"github.com/svcbridge/svcbridge/kube"
)

// Result is the outcome of one test.
type Result string

// A test has one of these results. A warning doesn't fail the check.
const (
	OK      Result = "ok"
	Warning Result = "warning"
	Failed  Result = "failed"
)

// Finding is what one test found.
type Finding struct {
	// Source is "local", a remote, or a controller with a source of its own.
	Source string `json:"source"`
	Result Result `json:"result"`
	Detail string `json:"detail"`
	// FixFor says what to do. It is empty if Detail already says that.
	Fix string `json:"cure,omitempty"`
}

// Report is all the findings, the local cluster's first.
type Report struct {
	Failures int       `json:"failures"`
	Findings []Finding `json:"findings"`
	// Flags are those of run that would stand for --semaphore-config, if that was given.
	Flags []string `json:"flags,omitempty"`
}

// Print writes the report for a terminal.
func (r Report) Print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, f := range r.Findings {
		fmt.Fprintf(table, "%s\t%s\t%s\n", f.Result, status.Printable(f.Source), status.Printable(f.Detail))
		if f.Fix != "" {
			fmt.Fprintf(table, "\t\tfix: %s\n", status.Printable(f.Fix))
		}
	}
	if len(r.Flags) > 0 {
		fmt.Fprintf(table, "\nThe same without --semaphore-config:\n  svcbridge run \\\n    %s\n",
			strings.Join(r.Flags, " \\\n    "))
	}
	return table.Flush()
}

// findings collects the results for one source.
type findings struct {
	source string
	list   []Finding
}

func (f *findings) add(result Result, detail, fix string) {
	f.list = append(f.list, Finding{f.source, result, detail, fix})
}

func (f *findings) addError(result Result, err error) {
	cause, fix := kube.CauseAndFix(err)
	f.add(result, cause, fix)
}
