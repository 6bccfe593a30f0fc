package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
)

// flagGroup has the flags that the same controllers use.
type flagGroup struct {
	// users is empty for the flags that don't depend on the controllers.
	users []string
	flags *pflag.FlagSet
}

func (g flagGroup) title() string {
	switch last := len(g.users) - 1; last {
	case -1:
		return "Flags"
	case 0:
		return "Flags for " + g.users[0]
	default:
		return "Flags for " + strings.Join(g.users[:last], ", ") + " and " + g.users[last]
	}
}

// groupFlags returns the general flags, those that some controllers share, and each controller's own.
func groupFlags(flags *pflag.FlagSet, controllers []controller.Definition) (groups []flagGroup) {
	flags.VisitAll(func(flag *pflag.Flag) {
		names := config.UsersOf(flag)
		i := slices.IndexFunc(groups, func(g flagGroup) bool { return slices.Equal(g.users, names) })
		if i < 0 {
			i, groups = len(groups), append(groups, flagGroup{names, &pflag.FlagSet{}})
		}
		groups[i].flags.AddFlag(flag)
	})
	order := namesOf(controllers)
	rank := func(g flagGroup) []int {
		if len(g.users) == 0 {
			return nil
		}
		last := slices.Index(order, g.users[len(g.users)-1])
		if len(g.users) == 1 {
			return []int{len(order) + 1, last}
		}
		return []int{len(g.users), last}
	}
	slices.SortStableFunc(groups, func(a, b flagGroup) int { return slices.Compare(rank(a), rank(b)) })
	return groups
}

// groupUsage has a command's help list its flags by the controllers that use them.
func groupUsage(cmd *cobra.Command, controllers []controller.Definition) {
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		usage := fmt.Sprintf("Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
		for _, group := range groupFlags(cmd.LocalFlags(), controllers) {
			usage += fmt.Sprintf("\n%s:\n%s", group.title(), group.flags.FlagUsages())
		}
		_, err := fmt.Fprintf(cmd.OutOrStderr(), "%s\nGlobal Flags:\n%s", usage, cmd.InheritedFlags().FlagUsages())
		return err
	})
}
