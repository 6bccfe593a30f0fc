package cli

import (
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"
)

// installNamespace is where the manifests put the daemon.
const installNamespace = "svcbridge"

// clientFlags are the flags of the commands that a person runs against a cluster.
type clientFlags struct {
	output  format
	timeout time.Duration
}

func (c *clientFlags) bind(cmd *cobra.Command) {
	c.output = "text"
	cmd.Flags().VarP(&c.output, "output", "o", "`format` of the output: text or json")
	cmd.Flags().DurationVar(&c.timeout, "request-timeout", 30*time.Second, "how long to wait for a server's answer")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if c.timeout <= 0 {
			return usagef("--request-timeout: %q is not valid; use a duration such as 30s", c.timeout)
		}
		return nil
	}
}

// show prints a value as JSON if the output format asks for that, and otherwise with the
// function text.
func show[T any](cmd *cobra.Command, output format, value T, text func(T, io.Writer) error) error {
	if output != "json" {
		return text(value, cmd.OutOrStdout())
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

type format string

func (f *format) Set(text string) error {
	if text != "text" && text != "json" {
		return errors.New("use text or json")
	}
	*f = format(text)
	return nil
}

func (f *format) String() string { return string(*f) }

func (*format) Type() string { return "format" }
