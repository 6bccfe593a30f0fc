package remotes

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/svcbridge/svcbridge/kube"
)

// LoadLocal finds a cluster as kubectl does, or else the one that the process
// runs in. It also returns the context's or the pod's namespace.
func LoadLocal(kubeconfig, context string) (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	raw, err := rules.Load()
	if err != nil {
		return nil, "", unreadable(strings.Join(rules.GetLoadingPrecedence(), ", "), err)
	}
	if len(raw.Contexts) > 0 || context != "" {
		if context, err = pickContext(raw, context); err != nil {
			return nil, "", fmt.Errorf("the kubeconfig %w", err)
		}
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("found no kubeconfig, and this is not a pod; pass --kubeconfig or set KUBECONFIG")
	}
	if err != nil {
		return nil, "", errors.New(kube.Redact(err))
	}
	namespace, _, err := loader.Namespace()
	return config, namespace, err
}

// Kubeconfig is a remote's kubeconfig file, loaded.
type Kubeconfig struct {
	Config *rest.Config
	// Files are the certificates, keys and tokens that it refers to by path.
	Files []string
	// digest covers all that a connection is made from, except tokens.
	digest [sha256.Size]byte
}

// LoadRemote reads one kubeconfig file. Unlike LoadLocal it never falls back on
// another cluster. Its errors quote nothing of the file but names.
func LoadRemote(path, context string) (*Kubeconfig, error) {
	raw, err := parseKubeconfig(path)
	if err != nil {
		return nil, err
	}
	if context, err = pickContext(raw, context); err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*raw, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err == nil && config.AuthProvider != nil {
		config.AuthConfigPersister = tokenSaver{path, raw.Contexts[context].AuthInfo}
	}
	if err == nil && config.BearerTokenFile != "" {
		config.BearerToken, err = readToken(config.BearerTokenFile)
	}
	var files []string
	if err == nil {
		files = slices.DeleteFunc([]string{config.CAFile, config.CertFile, config.KeyFile, config.BearerTokenFile}, func(path string) bool { return path == "" })
		// The certificates are read now and go into the digest, so that a rotated one counts
		// as a change of the kubeconfig.
		err = rest.LoadTLSFiles(config)
		config.CAFile, config.CertFile, config.KeyFile = "", "", ""
	}
	if err == nil {
		_, err = rest.TLSConfigFor(config)
	}
	var data []byte
	if err == nil {
		data, err = withoutTokens(raw, context)
	}
	if err != nil {
		return nil, fmt.Errorf("%s can't be used: %s", path, kube.Redact(err))
	}
	return &Kubeconfig{config, files, sha256.Sum256(slices.Concat(data, config.CAData, config.CertData, config.KeyData))}, nil
}

func parseKubeconfig(path string) (*clientcmdapi.Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	raw, err := clientcmd.Load(data)
	if err != nil {
		return nil, unreadable(path, err)
	}
	// Relative paths are resolved from the file's folder.
	for _, cluster := range raw.Clusters {
		cluster.LocationOfOrigin = path
	}
	for _, user := range raw.AuthInfos {
		user.LocationOfOrigin = path
	}
	return raw, clientcmd.ResolveLocalPaths(raw)
}

var lineNumber = regexp.MustCompile(`line \d+`)

// unreadable describes a kubeconfig that can't be loaded. It leaves out the parser's
// message, which may quote a token.
func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("can't read %s: %w; check the path and its permissions", path, pathErr.Err)
	}
	where := ""
	if line := lineNumber.FindString(err.Error()); line != "" {
		where = " near " + line
	} else if strings.Contains(err.Error(), "base64") {
		where = ", as a field that ends in -data is not base64"
	}
	return fmt.Errorf("%s is not a valid kubeconfig%s; write it again with `kubectl config view --minify --flatten`", path, where)
}

// pickContext returns the named context, else the current one, else the only
// one. Its errors continue a sentence that names the file.
func pickContext(raw *clientcmdapi.Config, name string) (string, error) {
	names := slices.Sorted(maps.Keys(raw.Contexts))
	if name == "" {
		name = raw.CurrentContext
	}
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	context := raw.Contexts[name]
	switch {
	case len(names) == 0:
		return "", errors.New("has no context; add one with `kubectl config set-context`")
	case name == "":
		return "", fmt.Errorf("has several contexts and no current one; pick one of %s", strings.Join(names, ", "))
	case context == nil:
		return "", fmt.Errorf("has no context %q; pick one of %s", name, strings.Join(names, ", "))
	case raw.Clusters[context.Cluster] == nil || raw.Clusters[context.Cluster].Server == "":
		return "", fmt.Errorf("has no server for the cluster %q that its context names; add it under clusters", context.Cluster)
	case context.AuthInfo != "" && raw.AuthInfos[context.AuthInfo] == nil:
		// A truncated file looks like this, and would connect as the anonymous user.
		return "", fmt.Errorf("lacks the user %q that its context names; add it under users", context.AuthInfo)
	}
	return name, nil
}
