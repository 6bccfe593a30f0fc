package cli

import (
	"testing"

	"github.com/svcbridge/svcbridge/cli/command"
	"github.com/svcbridge/svcbridge/controller/core/report"
)

func TestSuggestedDrainsReachTheClusterThatWasAsked(t *testing.T) {
	asked := command.KubeFlags{Kubeconfig: "my config", Context: "west"}
	for text, want := range map[string]string{
		"run `svcbridge drain --source east`": "run `svcbridge drain --kubeconfig 'my config' --context " +
			"west --source east`",
		"run `svcbridge drain shop --undo`": "run `svcbridge drain --kubeconfig 'my config' --context " +
			"west shop --undo`",
		"run `svcbridge drain --context east --undo`": "run `svcbridge drain --kubeconfig 'my config' --context " +
			"east --undo`",
	} {
		status := report.Status{
			Sources:  []report.SourceStatus{{Warnings: []string{text}}},
			Services: []report.ServiceStatus{{Reason: text}},
		}
		addressDrainCommands(&status, command.KubeFlags{})
		if status.Services[0].Reason != text {
			t.Errorf("without flags, %q has become %q", text, status.Services[0].Reason)
		}
		addressDrainCommands(&status, asked)
		if status.Sources[0].Warnings[0] != want || status.Services[0].Reason != want {
			t.Errorf("got %q and %q, want %q", status.Sources[0].Warnings[0], status.Services[0].Reason, want)
		}
	}
}
