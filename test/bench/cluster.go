package main

import (
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// accounts are the shipped ones of a cluster. An administrator would be exempt from API Priority and Fairness.
type accounts struct{ daemon, reader *lab.Account }

// cluster starts a control plane that has the shipped accounts and roles.
func (b *bench) cluster(name string, controllers ...string) *lab.TestCluster {
	args := []string{"--enable-priority-and-fairness=true"}
	if !b.audited {
		args = append(args, "--audit-log-path=")
	}
	cluster := lab.NewCluster(b, lab.ClusterOptions{Name: name, Controllers: controllers, APIServerArgs: args})
	for n := range namespaces {
		lab.Check(b, cluster.Cluster.CreateNamespace(b.ctx, namespaceOf(n)))
	}
	lab.Check(b, rig.Install(b.ctx, cluster.Cluster))
	daemon := cluster.Account(rig.Namespace, "svcbridge")
	// The manifests bind this role in the registry's namespace.
	cluster.Grant(daemon, namespaceOf(0), "svcbridge-lease")
	b.accounts[cluster] = accounts{daemon, cluster.Account(rig.Namespace, "svcbridge-reader")}
	return cluster
}

// reader returns the kubeconfig with which a cluster is read as a remote.
func (b *bench) reader(remote *lab.TestCluster) string { return b.accounts[remote].reader.Kubeconfig }
