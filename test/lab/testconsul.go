package lab

// A TestConsul is a [Consul] that stops with its test. Its own methods end the
// test on error.
type TestConsul struct {
	*Consul
	t TB
}

// NewConsul starts an agent for this test alone.
func NewConsul(t TB, options ConsulOptions) *TestConsul {
	t.Helper()
	SkipIfShort(t)
	NeedProgram(t, "consul")
	consul := Must(StartConsul(t.Context(), options))(t)
	t.Cleanup(consul.Stop)
	return &TestConsul{Consul: consul, t: t}
}

// StartAgent starts or restarts the agent, empty, on its old port.
func (c *TestConsul) StartAgent() {
	c.t.Helper()
	Check(c.t, c.Consul.StartAgent(c.t.Context()))
}

// NewLink puts a link in front of the agent.
func (c *TestConsul) NewLink() *TestLink {
	c.t.Helper()
	return newTestLink(c.t, Must(c.StartLink())(c.t))
}

// Register adds or replaces an instance.
func (c *TestConsul) Register(instance ConsulInstance) {
	c.t.Helper()
	Check(c.t, c.Consul.Register(c.t.Context(), instance))
}

// Deregister removes an instance.
func (c *TestConsul) Deregister(instance ConsulInstance) {
	c.t.Helper()
	Check(c.t, c.Consul.Deregister(c.t.Context(), instance))
}

// CreateToken makes a token with the rules, which are in HCL.
func (c *TestConsul) CreateToken(rules string) *ConsulToken {
	c.t.Helper()
	return Must(c.Consul.CreateToken(c.t.Context(), rules))(c.t)
}

// SetRules replaces a token's permissions.
func (c *TestConsul) SetRules(token *ConsulToken, rules string) {
	c.t.Helper()
	Check(c.t, c.Consul.SetRules(c.t.Context(), token, rules))
}
