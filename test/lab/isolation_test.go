package lab

import (
	"strings"
	"testing"
)

func TestPathChecksAreOffOnTheHostsNetwork(t *testing.T) {
	SkipIfShort(t)
	t.Setenv("SVCBRIDGE_PATH_CHECK", "true")
	// The inner shell stands for a daemon that a block of the docs starts.
	output := Must(Command{Path: "sh", Args: []string{"-c", "sh -c env"}}.Output(t.Context()))(t)
	if settings := pathCheckSetting.FindAllString(output, -1); len(settings) != 1 || settings[0] != noPathCheck {
		t.Errorf("the environment has %q, want only %s", settings, noPathCheck)
	}
}

func TestPathChecksCannotBeTurnedOnOnTheHostsNetwork(t *testing.T) {
	SkipIfShort(t)
	for name, command := range map[string]Command{
		"a bare flag":       {Args: []string{"run", "--path-check"}},
		"a flag's value":    {Args: []string{"run", "--path-check=false", "--path-check=1"}},
		"a variable":        {Env: []string{"SVCBRIDGE_PATH_CHECK=true"}},
		"a script":          {Args: []string{"-c", "svcbridge run --path-check=true &"}},
		"a script on stdin": {Stdin: "unset SVCBRIDGE_PATH_CHECK\nsvcbridge run"},
	} {
		command.Path = "true"
		if _, err := command.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "Netns") {
			t.Errorf("%s: got %v, want a refusal", name, err)
		}
	}
	Must(Command{Path: "true", Args: []string{"--path-check=false"}}.Output(t.Context()))(t)
}

func TestNamespacesKeepTheDefaultAndHaveNoRouteOut(t *testing.T) {
	network := NewNetwork(t)
	if output := Must(Command{Path: "env", Netns: network.Node}.Output(t.Context()))(
		t); pathCheckSetting.MatchString(output) {
		t.Errorf("the lab sets the path check in a namespace:\n%s", output)
	}
	// The other two namespaces have only the node as their gateway.
	routes := Must(Command{
		Path: "ip", Args: []string{"route", "show", "table", "all"}, Netns: network.Node,
	}.Output(t.Context()))(t)
	if strings.Contains(routes, "default") || strings.Contains(routes, " via ") || !strings.Contains(routes, NodeIP) {
		t.Errorf("the node should reach only its own links, and has these routes:\n%s", routes)
	}
}
