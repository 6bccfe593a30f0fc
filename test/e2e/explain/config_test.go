package explain

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/svcbridge/svcbridge/cli/explain"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestTheSettingsComeFromTheConfigFile(t *testing.T) {
	s := newSite(t)
	s.web(s.east, exported)
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "config.yaml")
		lab.Check(t, os.WriteFile(path, []byte("apiVersion: svcbridge.io/v1\nkind: Config\n"+text), 0o600))
		return path
	}
	deployment := s.deploy("--config=/etc/config/config.yaml")
	name := strings.TrimPrefix(deployment, "--deployment=")
	s.west.Kubectl("-n", rig.Namespace, "create", "configmap", name,
		"--from-file="+file("remotes: [{name: east, kubeconfig: /etc/east, addresses: nodeport}]"))
	s.west.Kubectl("-n", rig.Namespace, "patch", "deployment", name, `-p={"spec": {"template": {"spec": {
		"volumes": [{"name": "config", "configMap": {"name": "`+name+`"}}],
		"containers": [{"name": "svcbridge", "volumeMounts": [{"name": "config", "mountPath": "/etc/config"}]}]}}}}`)
	s.expect(s.admin, "web", flags(fromEast, deployment), explain.Broken, "NoAddress")

	own := "--config=" + file("mirrorNamespace: absent")
	s.expect(s.admin, "web", flags(fromEast, deployment, own), explain.Broken, "NamespaceMissing")
}
