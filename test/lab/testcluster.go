package lab

// A TestCluster is a [Cluster] in the hands of one test. Its own methods end
// the test on error.
type TestCluster struct {
	*Cluster
	t TB
}

// NewCluster starts a control plane for this test alone. Most tests should
// share one from TestMain instead, through [Cluster.For].
func NewCluster(t TB, options ClusterOptions) *TestCluster {
	t.Helper()
	cluster := Must(StartCluster(t.Context(), options))(t)
	t.Cleanup(cluster.Stop)
	return cluster.For(t)
}

// For lends the cluster to a test.
func (c *Cluster) For(t TB) *TestCluster { return &TestCluster{Cluster: c, t: t} }

// StartAPIServer starts or restarts the API server on its old port.
func (c *TestCluster) StartAPIServer() {
	c.t.Helper()
	Check(c.t, c.Cluster.StartAPIServer(c.t.Context()))
}
