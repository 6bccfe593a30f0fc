package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/svcbridge/svcbridge/cli/link"
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

type linkFlags struct {
	link.Link
	client               clientFlags
	kubeconfig, to, from string
	dryRun               bool
	// daemon knows the names that no remote may have.
	daemon controller.Settings
}

func newLinkCommand(controllers []controller.Definition) *cobra.Command {
	var f linkFlags
	f.daemon.Declare(controllers)
	cmd := &cobra.Command{
		Use:   "link",
		Short: "Let the daemon of one cluster read another",
		Long: `Make a read-only account in one cluster, and put its kubeconfig into the Secret
of the daemon in another. The token doesn't expire. The daemon needs no restart,
and the command can be repeated safely.`,
		Example: `  # Let west mirror the Services of east
  svcbridge link --to-context west --from-context east

  # With another name, and the address at which west's pods reach east
  svcbridge link --to-context west --from-context admin@prod-2 --name east --server https://api.east.example:6443

  # Print the objects for GitOps
  svcbridge link --to-context west --from-context east --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	fs.StringVar(&f.to, "to-context", "", "`context` of the cluster in which the daemon runs; required")
	fs.StringVar(&f.from, "from-context", "", "`context` of the cluster to read; required")
	fs.StringVar(&f.kubeconfig, "kubeconfig", "", "`path` of the kubeconfig with both contexts; default: $KUBECONFIG or ~/.kube/config")
	fs.StringVar(&f.Name, "name", "", "the remote's `name`, which becomes part of its mirrors' names, and for clusterset must be its own --cluster-name; default: --from-context")
	fs.StringVar(&f.Server, "server", "", "`URL` at which the daemon reaches the remote; default: that of --from-context")
	fs.StringVar(&f.ServerName, "tls-server-name", "", "`name` to expect in the remote's certificate, if it lacks that of --server")
	fs.StringVarP(&f.Secret.Namespace, "namespace", "n", installNamespace, "the daemon's `namespace`")
	fs.StringVar(&f.Secret.Name, "remotes-secret", "svcbridge-remotes", "`name` of the daemon's Secret of kubeconfigs")
	fs.BoolVar(&f.dryRun, "dry-run", false, "print the objects, with a placeholder for the token, and make no request")
	f.client.bind(cmd)
	return cmd
}

func (f *linkFlags) run(cmd *cobra.Command) error {
	if err := f.resolve(); err != nil {
		return usageError{err}
	}
	if f.dryRun {
		manifest, err := f.Manifest()
		if err != nil {
			return err
		}
		return show(cmd, f.client.output, manifest, link.Manifest.Print)
	}
	result, err := f.Make(cmd.Context())
	if err != nil {
		return err
	}
	return show(cmd, f.client.output, result, func(r link.Result, out io.Writer) error {
		for _, warning := range r.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
		}
		_, err := fmt.Fprintf(out, "Remote %s (%s) in the Secret %s: %s.\nA kubelet passes a change on within about a minute; `svcbridge status --context %s` then shows it.\n",
			r.Name, r.Server, r.Secret, r.Change, f.to)
		return err
	})
}

// resolve checks the flags and loads both contexts.
func (f *linkFlags) resolve() (err error) {
	if f.to == "" || f.from == "" {
		return fmt.Errorf("name both clusters, as in --to-context %s --from-context %s", cmp.Or(f.to, "west"), cmp.Or(f.from, "east"))
	}
	if f.To, _, err = remotes.LoadLocal(f.kubeconfig, f.to); err != nil {
		return fmt.Errorf("--to-context: %w", err)
	}
	if f.From, _, err = remotes.LoadLocal(f.kubeconfig, f.from); err != nil {
		return fmt.Errorf("--from-context: %w", err)
	}
	f.Name, f.Timeout = cmp.Or(f.Name, f.from), f.client.timeout
	if err := f.daemon.Remotes.CheckName(f.Name); err != nil {
		return fmt.Errorf("--name: %w", err)
	}
	server := cmp.Or(f.Server, f.From.Host)
	if u, err := url.Parse(server); err != nil || u.Scheme != "https" || u.Host == "" {
		return fmt.Errorf("--server: %q is no place to send a token; give a URL such as https://api.east.example:6443", server)
	}
	return controller.CheckLabel("namespace", f.Secret.Namespace)
}
