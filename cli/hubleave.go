package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/svcbridge/svcbridge/cli/command"
	"github.com/svcbridge/svcbridge/cli/link"
	"github.com/svcbridge/svcbridge/kube/hub"
)

type leaveFlags struct {
	hubFlags
	member link.Cluster
}

func newLeaveCommand() *cobra.Command {
	f := &leaveFlags{}
	cmd := &cobra.Command{
		Use:   "leave",
		Short: "Take a member off a hub",
		Long: `Delete a member's account, tokens, roles, Lease and records on the hub. That needs
nothing of the member, so it works for a dead one. With --context, the kubeconfig
is also taken out of the member's Secret.

The Services that came from it stay in the other members until you prune them.
Its endpoints in merged and in-place Services keep their traffic, though nothing
updates them. So drain it first. Its drains stay on the hub until you undo them.

If one end can't be reached, the other is still done, and it exits with 1. Take a
member that the hub's chart made out of hub.members first.`,
		Example: `  # Stop all members from using east, and take it off the hub
  svcbridge drain --hub-context hub --source east
  svcbridge hub leave --hub-context hub --name east --context east

  # For a cluster that no longer exists
  svcbridge hub leave --hub-context hub --name north`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.bindContext(cmd)
	fs := cmd.Flags()
	fs.StringVar(&f.member.Name, "name", "", "the member's `name`")
	fs.StringVar(&f.member.Context, "context", "",
		"the member's own `context`, to remove the kubeconfig from its Secret too; default: only the hub is changed")
	f.bindSecret(cmd)
	fs.BoolVar(&f.hub.DryRun, "dry-run", false, "say what would be removed, and change nothing")
	f.client.Bind(cmd)
	return cmd
}

func (f *leaveFlags) run(cmd *cobra.Command) error {
	if err := f.resolve(); err != nil {
		return command.UsageError{Err: err}
	}
	if f.hub.DryRun {
		fmt.Fprintln(cmd.ErrOrStderr(), "This is a dry run: nothing below has happened.")
	}
	result := f.hub.Leave(cmd.Context(), &f.member)
	return errors.Join(showWithWarnings(cmd, f.client.Output, result, result.Warnings, link.MemberResult.PrintLeft),
		result.Err())
}

func (f *leaveFlags) resolve() error {
	if err := f.hubFlags.resolve(); err != nil {
		return err
	}
	f.member.Name = strings.TrimSpace(f.member.Name)
	if f.member.Name == "" {
		return errors.New("--name: name the member that leaves, as in --name east")
	}
	if err := hub.CheckName(f.member.Name); err != nil {
		return fmt.Errorf("--name: %w", err)
	}
	return loadContext(f.kubeconfig, "context", &f.member)
}
