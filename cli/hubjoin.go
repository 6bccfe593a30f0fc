package cli

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/svcbridge/svcbridge/cli/command"
	"github.com/svcbridge/svcbridge/cli/link"
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

type joinFlags struct {
	hubFlags
	contexts []string
	// reserved are the names that no member may have.
	reserved []string
	dryRun   bool
}

func newJoinCommand(controllers []controller.Definition) *cobra.Command {
	f := &joinFlags{reserved: controller.ReservedNames(controllers)}
	cmd := &cobra.Command{
		Use:   "join",
		Short: "Make clusters members of a hub",
		Long: `Give each cluster a namespace and an account on the hub, test its token, and put
its kubeconfig into the daemon's Secret. No daemon needs a restart, and the other
members need no change. The hub may be one of the members.

A repeat keeps what is stored, except for what its flags change, and repairs a
hub that was emptied or rebuilt. A name belongs to one cluster, and a cluster has
one name. A member that the hub's chart made without identities gets only a token.

It exits with 1 if any cluster fails. The others join all the same.`,
		Example: `  # Let west and east read each other through the hub
  svcbridge hub join --hub-context hub --contexts west,east

  # One more, with another name, and the address at which its pods reach the hub
  svcbridge hub join --hub-context hub --contexts north=admin@prod-3 --server https://hub.example:6443

  # Replace their tokens
  svcbridge hub join --hub-context hub --contexts west,east --rotate

  # Print the objects for GitOps
  svcbridge hub join --hub-context hub --contexts west,east --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.bindContext(cmd)
	fs := cmd.Flags()
	fs.StringSliceVar(&f.contexts, "contexts", nil, "`contexts` of the clusters that join; NAME=CONTEXT gives one "+
		"another name, which must be its --cluster-name if it has one")
	f.bindSecret(cmd)
	fs.String("server", "", "`URL` at which the daemons reach the hub; "+
		"default: the stored one, and if there is none or the value is empty, that of --hub-context")
	fs.String("tls-server-name", "", "`name` to expect in the hub's certificate, if it lacks that of --server")
	fs.String("proxy-url", "", "`URL` of the HTTP or SOCKS5 proxy through which the daemons reach the hub; "+
		"an empty value removes a stored one")
	bindRotation(fs, &f.hub.Options)
	fs.BoolVar(&f.dryRun, "dry-run", false, "print the objects, with a placeholder for the token, and make no request")
	f.client.Bind(cmd)
	cmd.MarkFlagsMutuallyExclusive("rotate", "dry-run")
	return cmd
}

func (f *joinFlags) run(cmd *cobra.Command) error {
	members, err := f.resolve(cmd)
	if err != nil {
		return command.UsageError{Err: err}
	}
	if f.dryRun {
		manifest, err := f.hub.Manifest(members)
		if err != nil {
			return err
		}
		return showWithWarnings(cmd, f.client.Output, manifest, manifest.Warnings, link.HubManifest.Print)
	}
	f.hub.OnWait = func() { announceRevocation(cmd) }
	report := f.hub.Join(cmd.Context(), members)
	return errors.Join(showWithWarnings(cmd, f.client.Output, report, report.Warnings(), link.JoinReport.Print),
		report.Err())
}

func (f *joinFlags) resolve(cmd *cobra.Command) ([]*link.Cluster, error) {
	if err := f.hubFlags.resolve(); err != nil {
		return nil, err
	}
	members, err := loadNamedContexts(f.kubeconfig, "contexts", f.contexts, func(name string) error {
		return cmp.Or(hub.CheckName(name), remotes.CheckName(name, f.reserved))
	})
	if err != nil {
		return nil, err
	}
	if len(members) == 0 {
		return nil, errors.New("--contexts: name the clusters that join, as in west,east")
	}
	given := func(name string) *string {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			return new(strings.TrimSpace(flag.Value.String()))
		}
		return nil
	}
	f.hub.Cluster.Address = link.Address{
		Server: given("server"), ServerName: given("tls-server-name"), ProxyURL: given("proxy-url"),
	}
	return members, cmp.Or(checkAddress(f.hub.Cluster), checkRotation(&f.hub.Options))
}
