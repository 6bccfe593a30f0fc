package lab

import (
	"fmt"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// pluginScript prints a token that has expired, so each request runs it again.
// It hangs for as long as the second file exists.
const pluginScript = `#!/bin/sh
while [ -e %[2]q ]; do sleep 0.2; done
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential",'\
'"status":{"token":%[1]q,"expirationTimestamp":"2000-01-01T00:00:00Z"}}'
`

// A Plugin is an exec credential plugin that can be made to hang.
type Plugin struct {
	// Kubeconfig gets its token from the script Command.
	Kubeconfig, Command string

	hang string
	t    TB
}

// NewPlugin returns a plugin that hands out the token of config.
func NewPlugin(t TB, config *rest.Config) *Plugin {
	t.Helper()
	space := Must(newWorkspace("plugin"))(t)
	t.Cleanup(space.close)
	p := &Plugin{Kubeconfig: space.path("kubeconfig"), Command: space.path("get-token"), hang: space.path("hang"), t: t}
	Check(t, os.WriteFile(p.Command, fmt.Appendf(nil, pluginScript, config.BearerToken, p.hang), 0o700))
	Check(t, WriteKubeconfig(p.Kubeconfig, "plugin", "", config))
	file := Must(clientcmd.LoadFromFile(p.Kubeconfig))(t)
	file.AuthInfos["plugin"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: p.Command,
		InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}}
	Check(t, clientcmd.WriteToFile(*file, p.Kubeconfig))
	return p
}

// Hang makes every later run of the plugin wait.
func (p *Plugin) Hang() { Check(p.t, os.WriteFile(p.hang, nil, 0o600)) }

// Heal lets the runs that wait finish.
func (p *Plugin) Heal() { Check(p.t, os.RemoveAll(p.hang)) }
