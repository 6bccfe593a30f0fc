package command

import (
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"
)

// InstallNamespace is where the manifests put the daemon.
const InstallNamespace = "svcbridge"

// RemotesSecret is the Secret there that holds the remotes' kubeconfigs.
const RemotesSecret = "svcbridge-remotes"

// HubSecret is the Secret there that holds the kubeconfig of a hub.
const HubSecret = "svcbridge-hub"

// ClientFlags are the flags of the commands that a person runs against a cluster.
type ClientFlags struct {
	Output  Format
	Timeout time.Duration
}

// Bind adds the flags, and their check, to a command.
func (c *ClientFlags) Bind(cmd *cobra.Command) {
	c.Output = "text"
	cmd.Flags().VarP(&c.Output, "output", "o", "`format` of the output: text or json")
	cmd.Flags().DurationVar(&c.Timeout, "request-timeout", 30*time.Second, "how long to wait for a server's answer")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if c.Timeout <= 0 {
			return Usagef("--request-timeout: %q is not valid; use a duration such as 30s", c.Timeout)
		}
		return nil
	}
}

// Show prints a value as JSON if the output format asks for that, and otherwise with the
// function text.
func Show[T any](cmd *cobra.Command, output Format, value T, text func(T, io.Writer) error) error {
	if output != "json" {
		return text(value, cmd.OutOrStdout())
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Format is the value of --output.
type Format string

// Set implements pflag.Value.
func (f *Format) Set(text string) error {
	if text != "text" && text != "json" {
		return errors.New("use text or json")
	}
	*f = Format(text)
	return nil
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }
