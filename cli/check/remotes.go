package check

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

var errNeedsPod = errors.New("the kubeconfig needs an exec plugin, an auth provider or a file outside the Secret, and so can be tested only in the pod")

// loadRemotes returns the remotes to test, which is none if no controller
// would read them.
func (c Check) loadRemotes(ctx context.Context, local *findings, client *kube.Client) []remotes.File {
	if len(c.needs(true)) == 0 {
		return nil
	}
	var files []remotes.File
	var err error
	if c.RemotesSecret == "" {
		files, err = c.Remotes.Load()
	} else {
		files, err = c.loadSecret(ctx, client)
	}
	for i := 0; c.Pod != nil && i < len(files); i++ {
		confine(&files[i], c.Pod.Root)
	}
	switch {
	case err != nil:
		local.add(Failed, kube.Redact(err), "make the remotes' folder or Secret readable")
	case len(files) == 0:
		local.add(Warning, "no remote is configured", "add one with `svcbridge link`; to test those of an installed daemon, pass --deployment")
	}
	return files
}

// loadSecret unpacks the Secret as a kubelet would, so that the daemon's own
// code reads it.
func (c Check) loadSecret(ctx context.Context, client *kube.Client) ([]remotes.File, error) {
	secret, err := client.CoreV1().Secrets(c.Namespace).Get(ctx, c.RemotesSecret, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("read the Secret %s/%s: %w", c.Namespace, c.RemotesSecret, err)
	}
	remotes := c.Remotes
	if remotes.Dir, err = os.MkdirTemp("", "svcbridge-check-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(remotes.Dir)
	for key, data := range secret.Data {
		if err := os.WriteFile(filepath.Join(remotes.Dir, filepath.Base(key)), data, 0o600); err != nil {
			return nil, err
		}
	}
	files, err := remotes.Load()
	for i := range files {
		if !slices.Contains(remotes.Names(), files[i].Name) {
			if confine(&files[i], remotes.Dir); files[i].Err != nil && !errors.Is(files[i].Err, errNeedsPod) {
				files[i].Err = errors.New(strings.ReplaceAll(files[i].Err.Error(), remotes.Dir, c.RemotesSecret))
			}
		}
	}
	return files, err
}

// confine refuses a kubeconfig from a cluster if it names an exec plugin or a file outside
// dir. Otherwise it could run a program on the caller's machine, or use the
// caller's files as credentials.
func confine(file *remotes.File, dir string) {
	if file.Err != nil {
		return
	}
	config := file.Kubeconfig.Config
	isOutside := func(path string) bool {
		return !strings.HasPrefix(filepath.Clean(path), dir+string(filepath.Separator))
	}
	if config.ExecProvider != nil || config.AuthProvider != nil || slices.ContainsFunc(file.Kubeconfig.Files, isOutside) {
		file.Err = errNeedsPod
	}
	config.BearerTokenFile = "" // The token has been read, and its folder is about to be deleted.
}
