package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/svcbridge/svcbridge/cli/command"
	"github.com/svcbridge/svcbridge/cli/link"
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
)

func newHubCommand(controllers []controller.Definition) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Add clusters to a hub, or take one off it",
		Long: `A hub is an ordinary Kubernetes API server, which runs no program of svcbridge.
Each member dials out to it, publishes what it exports, and reads what the others
publish. So a cluster needs one credential, and accepts no connection to its own
API server. A hub gives no route between the members' pods.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return command.Usagef("say what to do: hub join or hub leave") },
	}
	cmd.AddCommand(newJoinCommand(controllers), newLeaveCommand())
	return cmd
}

// hubFlags are those that `hub join` and `hub leave` share.
type hubFlags struct {
	hub                 link.Hub
	client              command.ClientFlags
	kubeconfig, context string
}

func (f *hubFlags) bindContext(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&f.context, "hub-context", "", "`context` of the hub")
}

func (f *hubFlags) bindSecret(cmd *cobra.Command) {
	fs := cmd.Flags()
	fs.StringVar(&f.kubeconfig, "kubeconfig", "",
		"`path` of the kubeconfig with the contexts; default: $KUBECONFIG or ~/.kube/config")
	fs.StringVarP(&f.hub.Secret.Namespace, "namespace", "n", command.InstallNamespace, "the daemon's `namespace`")
	fs.StringVar(&f.hub.Secret.Name, "hub-secret", command.HubSecret,
		"`name` of the daemon's Secret for the hub's kubeconfig")
}

// resolve checks the flags and loads the hub's context. It makes no request.
func (f *hubFlags) resolve() error {
	if f.context == "" {
		return errors.New("--hub-context: name the hub's context, as in --hub-context hub")
	}
	if f.hub.Secret.Name == "" {
		return errors.New("--hub-secret: it is empty; give the Secret's name, or leave the flag out")
	}
	f.hub.Timeout, f.hub.Cluster = f.client.Timeout, &link.Cluster{Name: "the hub", Context: f.context}
	return cmp.Or(
		loadContext(f.kubeconfig, "hub-context", f.hub.Cluster),
		config.CheckLabel("namespace", f.hub.Secret.Namespace),
	)
}

// showWithWarnings prints a value, after its warnings unless its JSON has them.
func showWithWarnings[T any](
	cmd *cobra.Command, output command.Format, value T, warnings []string, text func(T, io.Writer) error,
) error {
	if output != "json" {
		for _, warning := range warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
		}
	}
	return command.Show(cmd, output, value, text)
}
