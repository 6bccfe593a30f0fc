package cli

import (
	"strings"

	"github.com/svcbridge/svcbridge/cli/command"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
)

// addressDrainCommands makes the drains that a status suggests reach the cluster that was asked.
// The daemon can't do that, since it doesn't know the user's kubeconfig.
func addressDrainCommands(status *report.Status, asked command.KubeFlags) {
	const start = "`svcbridge drain"
	with := func(flags command.KubeFlags) string {
		text := start
		for _, word := range flags.Args() {
			text += " " + kube.ShellWord(word)
		}
		return text
	}
	// A command that names a context is for another cluster.
	replacer := strings.NewReplacer(start+" --context",
		with(command.KubeFlags{Kubeconfig: asked.Kubeconfig})+" --context", start, with(asked))
	for _, source := range status.Sources {
		for i, warning := range source.Warnings {
			source.Warnings[i] = replacer.Replace(warning)
		}
	}
	for i, service := range status.Services {
		status.Services[i].Reason = replacer.Replace(service.Reason)
	}
}
