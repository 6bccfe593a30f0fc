package link

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/svcbridge/svcbridge/kube"
)

// Change is what became of a link.
type Change string

// A link has one of these changes. Even one that was made can have an error, if an old token
// could not be revoked.
const (
	Added     Change = "added"
	Updated   Change = "updated"
	Unchanged Change = "unchanged"
	Removed   Change = "removed"
	Failed    Change = "failed"
)

// Result is what was done to one link.
type Result struct {
	// Reader is the daemon's cluster, and Name the one that it reads.
	Reader string `json:"reader"`
	Name   string `json:"name"`
	Server string `json:"server,omitempty"`
	Secret string `json:"secret"`
	Change Change `json:"change"`
	// Revoked are the objects that were deleted in the cluster that is read.
	Revoked []string `json:"revoked,omitempty"`
	// Services counts those that stay behind after an unlink.
	Services *int `json:"services,omitempty"`
	// Authenticator is what the cluster to read still lacks for projected tokens.
	Authenticator *Authenticator `json:"authenticator,omitempty"`
	Warnings      []string       `json:"warnings,omitempty"`
	Error         string         `json:"error,omitempty"`

	// context and namespace are the daemon's.
	context, namespace string
	// drainable is true if an unlink leaves endpoints that a drain can take out.
	drainable bool
}

// command returns a command of svcbridge for the daemon's cluster.
func (r Result) command(name string) string {
	if r.context == "" {
		return "svcbridge " + name
	}
	return "svcbridge " + name + " --context " + kube.ShellWord(r.context)
}

func (r Result) statusCommand() string {
	if r.namespace == accountNamespace {
		return r.command("status")
	}
	return r.command("status") + " -n " + r.namespace
}

// Report has a result for each link.
type Report struct {
	Links []Result `json:"links"`
}

// distinct returns the values that are not empty once each, in their order.
func distinct[T any](results []T, values func(T) []string) (all []string) {
	for _, result := range results {
		for _, value := range values(result) {
			if value != "" && !slices.Contains(all, value) {
				all = append(all, value)
			}
		}
	}
	return all
}

// Warnings returns each warning once, however many links have it.
func (r Report) Warnings() []string {
	return distinct(r.Links, func(result Result) []string { return result.Warnings })
}

// Err names each cause of failure once, or is nil.
func (r Report) Err() error {
	return summarize(r.Links, "links", func(result Result) string { return result.Error })
}

func summarize[T any](results []T, plural string, errorOf func(T) string) error {
	causes := distinct(results, func(result T) []string { return strings.Split(errorOf(result), "\n") })
	failed := len(slices.DeleteFunc(slices.Clone(results), func(result T) bool { return errorOf(result) == "" }))
	switch {
	case failed == 0:
		return nil
	case len(results) == 1:
		return errors.New(strings.Join(causes, "\n"))
	}
	return fmt.Errorf("%d of %d %s failed:\n  %s", failed, len(results), plural, strings.Join(causes, "\n  "))
}

// PrintMade writes the outcome of Make for a terminal. If a cluster must be configured for
// projected tokens, all else is a comment, so that the output can be saved as that file.
func (r Report) PrintMade(out io.Writer) error {
	configurations, err := r.authenticationConfigurations()
	if err != nil {
		return err
	}
	for _, line := range r.madeLines() {
		if configurations != "" {
			line = "# " + line
		}
		fmt.Fprintln(out, line)
	}
	_, err = io.WriteString(out, configurations)
	return err
}

func (r Report) madeLines() (lines []string) {
	first := r.Links[0]
	if len(r.Links) > 1 {
		for _, reader := range distinct(r.Links, func(result Result) []string { return []string{result.Reader} }) {
			lines = append(lines, r.summaryOf(reader))
		}
	} else if first.Change != Failed {
		lines = append(lines,
			fmt.Sprintf("Remote %s (%s) in the Secret %s: %s.", first.Name, first.Server, first.Secret, first.Change))
	}
	revoked := 0
	for _, result := range r.Links {
		revoked += min(1, len(result.Revoked))
	}
	if revoked > 0 {
		lines = append(lines, fmt.Sprintf("The old token is revoked on %d of %d links.", revoked, len(r.Links)))
	}
	if i := slices.IndexFunc(r.Links, func(result Result) bool {
		return result.Change == Added || result.Change == Updated && len(result.Revoked) == 0
	}); i >= 0 {
		lines = append(lines, fmt.Sprintf("A kubelet passes a change on within about a minute; `%s` then shows it.",
			r.Links[i].statusCommand()))
	}
	return lines
}

// summaryOf returns a line such as "west: added north; unchanged east, south".
func (r Report) summaryOf(reader string) string {
	var parts []string
	for _, change := range []Change{Failed, Added, Updated, Unchanged} {
		var names []string
		for _, result := range r.Links {
			if result.Reader == reader && result.Change == change {
				names = append(names, result.Name)
			}
		}
		if len(names) > 0 {
			parts = append(parts, string(change)+" "+strings.Join(names, ", "))
		}
	}
	return reader + ": " + strings.Join(parts, "; ")
}

func (r Report) authenticationConfigurations() (text string, _ error) {
	for _, name := range distinct(r.Links, func(result Result) []string { return []string{result.Name} }) {
		var entries []*Authenticator
		for _, result := range r.Links {
			if result.Name == name && result.Authenticator != nil {
				entries = append(entries, result.Authenticator)
			}
		}
		if len(entries) == 0 {
			continue
		}
		list, err := yaml.Marshal(entries)
		if err != nil {
			return "", err
		}
		text += fmt.Sprintf("---\n# For the API server of %s. Keep its file's entries for other issuers.\n"+
			"apiVersion: apiserver.config.k8s.io/v1beta1\nkind: AuthenticationConfiguration\njwt:\n%s", name, list)
	}
	return text, nil
}

// PrintRemoved writes the outcome of Remove for a terminal.
func (r Report) PrintRemoved(out io.Writer) error {
	var text strings.Builder
	for _, result := range r.Links {
		if result.Change == Unchanged {
			fmt.Fprintf(&text, "%s has no link to %s.\n", result.Reader, result.Name)
		}
		if result.Change != Removed {
			continue
		}
		fmt.Fprintf(&text, "The link from %s to %s is removed.\n", result.Name, result.Reader)
		if len(result.Revoked) > 0 {
			fmt.Fprintf(&text, "  Deleted in %s: %s.\n", result.Name, strings.Join(result.Revoked, ", "))
		}
		count := ""
		if result.Services != nil {
			count = fmt.Sprintf(" (%d)", *result.Services)
		}
		fmt.Fprintf(&text, "  Its mirrors%s and its endpoints in merged and in-place Services stay in %s, "+
			"but nothing updates them.\n", count, result.Reader)
		drain := result.command("drain") + " --source " + result.Name
		if result.drainable {
			fmt.Fprintf(&text, "  They keep their traffic. Before you switch %s off, drain it with `%s`.\n",
				result.Name, drain)
		}
		fmt.Fprintf(&text, "  Once `%s` shows %s as orphaned, delete what is left with `%s --source %[2]s --yes`.\n",
			result.statusCommand(), result.Name, result.command("prune"))
		if result.drainable {
			fmt.Fprintf(&text, "  Then end the drain with `%s --undo`.\n", drain)
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}
