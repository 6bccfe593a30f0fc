package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/svcbridge/svcbridge/kube/remotes"
)

// This file has the settings that say how a remote is reached, and checks them.

const (
	flagKubeconfigDir = "remote-kubeconfig-dir"
	flagTokenDir      = "remote-token-dir"

	flagHubKubeconfig = "hub-kubeconfig"
	flagHubSelector   = "hub-selector"
	flagHubNodes      = "hub-nodes"
	flagKind          = "remote-kind"

	flagKubeconfig = "remote-kubeconfig"
	flagContext    = "remote-context"

	flagServer     = "remote-server"
	flagCA         = "remote-ca"
	flagCAFile     = "remote-ca-file"
	flagCAURL      = "remote-ca-url"
	flagAuth       = "remote-auth"
	flagTokenFile  = "remote-token-file"
	flagEKSCluster = "remote-eks-cluster"
	flagEKSRegion  = "remote-eks-region"
	flagEKSRole    = "remote-eks-role-arn"
	flagAKSTenant  = "remote-aks-tenant-id"
	flagAKSClient  = "remote-aks-client-id"
)

var (
	kubeconfigFlags = []string{flagKubeconfig, flagContext}
	directFlags     = []string{
		flagServer, flagCA, flagCAFile, flagCAURL, flagAuth, flagTokenFile,
		flagEKSCluster, flagEKSRegion, flagEKSRole, flagAKSTenant, flagAKSClient,
	}
	// ConnectionFlags say how the daemon reaches its remotes.
	ConnectionFlags = slices.Concat([]string{flagKubeconfigDir, flagTokenDir, flagHubKubeconfig, flagKind},
		kubeconfigFlags, directFlags)
)

// rivalOf returns, for a part of one kind of connection, the flag that asks for the other kind.
func rivalOf(flag string) string {
	switch {
	case slices.Contains(kubeconfigFlags, flag):
		return flagServer
	case slices.Contains(directFlags, flag):
		return flagKubeconfig
	}
	return ""
}

var connectionSettings = []RemoteSetting{
	{
		Key: "kind", Flag: flagKind, Syntax: "NAME=KIND",
		Usage: "whether a remote is a cluster (the default), or a hub whose members are the remotes to read",
		Field: func(s *remotes.Spec) pflag.Value { return choice[remotes.Kind]{&s.Kind, remoteKinds} },
	},
	{
		Key: "kubeconfig", Flag: flagKubeconfig, Syntax: "NAME=PATH",
		Usage: "a remote cluster's kubeconfig",
		Field: func(s *remotes.Spec) pflag.Value { return (*Path)(&s.Kubeconfig) },
	},
	{
		Key: "context", Flag: flagContext, Syntax: "NAME=CONTEXT", ForAll: true,
		Usage: "the context to use in a remote's kubeconfig",
		Field: func(s *remotes.Spec) pflag.Value { return (*Text)(&s.Context) },
	},
	{
		Key: "server", Flag: flagServer, Syntax: "NAME=URL",
		Usage: "the API server of a remote cluster that has no kubeconfig",
		Field: func(s *remotes.Spec) pflag.Value { return (*Text)(&s.Direct.Server) },
	},
	{
		Key: "ca", Flag: flagCA, Syntax: "NAME=PEM",
		Usage: "the certificate authority of that server, as PEM or its base64; default: the public ones",
		Field: func(s *remotes.Spec) pflag.Value { return certificates{(*Text)(&s.Direct.CA)} },
	},
	{
		Key: "caFile", Flag: flagCAFile, Syntax: "NAME=PATH",
		Usage: "the file with the certificate authority of that server",
		Field: func(s *remotes.Spec) pflag.Value { return (*Path)(&s.Direct.CAFile) },
	},
	{
		Key: "caURL", Flag: flagCAURL, Syntax: "NAME=URL",
		Usage: "where the certificate authority of that server is fetched from, with https unless it is on loopback",
		Field: func(s *remotes.Spec) pflag.Value { return (*Text)(&s.Direct.CAURL) },
	},
	{
		Key: "auth", Flag: flagAuth, Syntax: "NAME=KIND", ForAll: true,
		Usage: "log in to that server with the token in a file (the default), a projected one, " +
			"or the pod's identity for eks, gke or aks",
		Field: func(s *remotes.Spec) pflag.Value { return choice[remotes.Auth]{&s.Direct.Auth, authKinds} },
	},
	{
		Key: "tokenFile", Flag: flagTokenFile, Syntax: "NAME=PATH",
		Usage: "the file with the token for that server",
		Field: func(s *remotes.Spec) pflag.Value { return (*Path)(&s.Direct.TokenFile) },
	},
	{
		Key: "eksCluster", Flag: flagEKSCluster, Syntax: "NAME=CLUSTER",
		Usage: "an EKS cluster's name in AWS; default: the remote's name",
		Field: func(s *remotes.Spec) pflag.Value { return formatted{(*Text)(&s.Direct.EKS.Cluster), eksName} },
	},
	{
		Key: "eksRegion", Flag: flagEKSRegion, Syntax: "NAME=REGION",
		Usage: "an EKS cluster's region; default: the pod's",
		Field: func(s *remotes.Spec) pflag.Value { return formatted{(*Text)(&s.Direct.EKS.Region), awsRegion} },
	},
	{
		Key: "eksRoleARN", Flag: flagEKSRole, Syntax: "NAME=ARN",
		Usage: "a role to assume for an EKS cluster, such as one in the cluster's own account",
		Field: func(s *remotes.Spec) pflag.Value { return formatted{(*Text)(&s.Direct.EKS.RoleARN), awsRole} },
	},
	{
		Key: "aksTenantID", Flag: flagAKSTenant, Syntax: "NAME=ID",
		Usage: "an AKS cluster's Entra tenant; default: the pod's",
		Field: func(s *remotes.Spec) pflag.Value { return formatted{(*Text)(&s.Direct.AKS.TenantID), entraID} },
	},
	{
		Key: "aksClientID", Flag: flagAKSClient, Syntax: "NAME=ID",
		Usage: "the Entra identity to use for an AKS cluster; default: the pod's",
		Field: func(s *remotes.Spec) pflag.Value { return formatted{(*Text)(&s.Direct.AKS.ClientID), entraID} },
	},
}

var remoteKinds = map[string]remotes.Kind{
	string(remotes.ClusterKind): remotes.ClusterKind,
	string(remotes.HubKind):     remotes.HubKind,
}

var authKinds = map[string]remotes.Auth{
	string(remotes.TokenAuth):     remotes.TokenAuth,
	string(remotes.ProjectedAuth): remotes.ProjectedAuth,
	string(remotes.EKSAuth):       remotes.EKSAuth,
	string(remotes.GKEAuth):       remotes.GKEAuth,
	string(remotes.AKSAuth):       remotes.AKSAuth,
}

// withDefaults fills in the values that follow from a remote's name.
func withDefaults(direct remotes.Direct, name, tokenDir string) remotes.Direct {
	switch direct.Auth {
	case remotes.ProjectedAuth:
		direct.TokenFile = cmp.Or(direct.TokenFile, filepath.Join(tokenDir, name))
	case remotes.EKSAuth:
		direct.EKS.Cluster = cmp.Or(direct.EKS.Cluster, name)
	}
	return direct
}

func checkConnection(name string, spec remotes.Spec) error {
	direct := spec.Direct
	switch {
	case direct == remotes.Direct{}:
		return nil
	case spec.Kubeconfig != "":
		return RemoteMistakef(flagServer, name, "the remote %q has a kubeconfig, and also a server, a certificate "+
			"authority or a login; give either those or only the kubeconfig", name)
	case direct.Server == "":
		return RemoteMistakef(flagServer, name, "the remote %q has a certificate authority or a login, and no "+
			"server; add --remote-server (server in the file), or remove them", name)
	}
	if err := direct.CheckServer(); err != nil {
		return RemoteMistakef(flagServer, name, "%s: %w", name, err)
	}
	return errors.Join(checkAuthority(name, direct), checkLogin(name, direct))
}

// checkDefaultAuth refuses an auth for all remotes while none of them has a server.
func (l *Loader) checkDefaultAuth(specs remotes.Specs, file document) error {
	for _, spec := range specs.ByName {
		if spec.Direct.Server != "" {
			return nil
		}
	}
	if l.remoteFlags.has(flagAuth, AllRemotes) || file.perRemote.has(flagAuth, AllRemotes) {
		return RemoteMistakef(flagAuth, AllRemotes, "it has no effect while no remote has a server; remove it")
	}
	return nil
}

func checkAuthority(name string, direct remotes.Direct) error {
	if direct.CA != "" && direct.CAFile != "" || direct.CAURL != "" && direct.CA+direct.CAFile != "" {
		return RemoteMistakef(flagServer, name, "the remote %q has several certificate authorities; give one of "+
			"--remote-ca, --remote-ca-file and --remote-ca-url (ca, caFile and caURL in the file)", name)
	}
	if err := direct.CheckCAURL(); err != nil && direct.CAURL != "" {
		return RemoteMistakef(flagCAURL, name, "%s: %w", name, err)
	}
	return nil
}

func checkLogin(name string, direct remotes.Direct) error {
	auth := cmp.Or(direct.Auth, remotes.TokenAuth)
	var errs []error
	requireAuth := func(flag, value string, users ...remotes.Auth) {
		if value != "" && !slices.Contains(users, auth) {
			errs = append(errs, RemoteMistakef(flag, name, "it has no effect while the auth of %s is %s; add "+
				"--remote-auth %[1]s=%[3]s (auth: %[3]s in the file), or remove it", name, auth, users[0]))
		}
	}
	requireAuth(flagTokenFile, direct.TokenFile, remotes.TokenAuth, remotes.ProjectedAuth)
	requireAuth(flagEKSCluster, direct.EKS.Cluster, remotes.EKSAuth)
	requireAuth(flagEKSRegion, direct.EKS.Region, remotes.EKSAuth)
	requireAuth(flagEKSRole, direct.EKS.RoleARN, remotes.EKSAuth)
	requireAuth(flagAKSTenant, direct.AKS.TenantID, remotes.AKSAuth)
	requireAuth(flagAKSClient, direct.AKS.ClientID, remotes.AKSAuth)
	if len(errs) == 0 && auth == remotes.TokenAuth && direct.TokenFile == "" {
		return RemoteMistakef(flagServer, name, "the remote %q has a server and no way to log in; add "+
			"--remote-auth or --remote-token-file (auth or tokenFile in the file)", name)
	}
	return errors.Join(errs...)
}
