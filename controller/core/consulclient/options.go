package consulclient

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/hashicorp/consul/api"
	"github.com/spf13/pflag"

	"github.com/svcbridge/svcbridge/controller/core/config"
)

const podTokenFile = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// Options say how to reach Consul. The controllers that use Consul share one value.
type Options struct {
	// Flags set the other fields. Each of those controllers adds them to its own.
	Flags      *pflag.FlagSet
	Datacenter string
	address    string
	login      loginOptions
}

type loginOptions struct {
	method, bearerFile    string
	datacenter, namespace string
	meta                  map[string]string
}

// NewOptions returns the default options.
func NewOptions() *Options {
	fs := config.NewFlags()
	o := &Options{Flags: fs}
	fs.StringVar(&o.address, "consul-address", "",
		"`address` of a Consul agent, as host:port or a URL; without it $CONSUL_HTTP_ADDR, then localhost:8500")
	fs.StringVar(&o.Datacenter, "consul-datacenter", "", "the `datacenter` to use, in place of the agent's own")
	fs.StringVar(&o.login.method, "consul-auth-method", "",
		"`name` of Consul's auth method to log in with, in place of a token")
	o.login.bearerFile = podTokenFile
	fs.Var((*config.Path)(&o.login.bearerFile), "consul-auth-token-file", "`path` of the bearer token for the login")
	fs.StringVar(&o.login.datacenter, "consul-auth-datacenter", "",
		"the `datacenter` of the auth method; default: that of the other requests")
	fs.StringVar(&o.login.namespace, "consul-auth-namespace", "",
		"the Consul `namespace` of the auth method; default: $CONSUL_NAMESPACE")
	fs.StringToStringVar(&o.login.meta, "consul-auth-meta", nil,
		"`KEY=VALUE`: metadata for the token that the login makes; repeatable")
	return o
}

// Section returns the settings of the connection, which are under consul for each controller that uses it.
func (o *Options) Section() config.Section {
	return config.Section{Key: "consul", FlagPrefix: "consul-", Flags: o.Flags}
}

var loginFlags = []string{
	"consul-auth-token-file", "consul-auth-datacenter", "consul-auth-namespace", "consul-auth-meta",
}

// Validate checks the flags and the variables, without any request.
func (o *Options) Validate() error {
	if err := checkAddress(o.address); err != nil {
		return config.Mistakef("consul-address", "%w", err)
	}
	for _, flag := range loginFlags {
		if o.login.method == "" && o.Flags.Lookup(flag).Changed {
			return config.Mistakef(flag, "it has no effect without a login; add --consul-auth-method, or remove it")
		}
	}
	return checkBooleanVariables()
}

// Namespace returns $CONSUL_NAMESPACE.
func Namespace() string { return strings.TrimSpace(os.Getenv(api.HTTPNamespaceEnvName)) }

// Partition returns $CONSUL_PARTITION.
func Partition() string { return strings.TrimSpace(os.Getenv(api.HTTPPartitionEnvName)) }

// checkAddress validates an agent's address. Its errors don't quote the address, which may hold a
// password.
func checkAddress(address string) error {
	if address == "" || strings.HasPrefix(address, "unix://") {
		return nil
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	switch u, err := url.Parse(address); {
	case err != nil || u.Host == "" || u.RawQuery != "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New(
			"this is not an agent's address; write host:port, http://host:port, https://host:port or unix://PATH")
	case u.User != nil:
		return errors.New("the address can't hold credentials; put them in $" + api.HTTPAuthEnvName)
	}
	return nil
}

// checkBooleanVariables refuses a value that is not a boolean. Consul's library would read it as
// false, and so turn off TLS or the check of the server's certificate.
func checkBooleanVariables() error {
	for _, variable := range []string{api.HTTPSSLEnvName, api.HTTPSSLVerifyEnvName} {
		if text := os.Getenv(variable); text != "" {
			if _, err := strconv.ParseBool(text); err != nil {
				return fmt.Errorf(
					"$%s: %.40q is not a boolean; write true or false, with no space or line break around it",
					variable, text)
			}
		}
	}
	return nil
}
