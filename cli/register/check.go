package register

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/registry"
)

// healthCheck decides whether an instance should be registered. With neither
// kind of check it always passes.
type healthCheck struct {
	tcp               bool
	url               string
	interval, timeout time.Duration
}

func (c *healthCheck) bind(flags *pflag.FlagSet) {
	flags.BoolVar(&c.tcp, "check-tcp", false, "be registered only while --address accepts connections on --port")
	flags.StringVar(&c.url, "check-http", "",
		"be registered only while a GET of this `URL` gives a status from 200 to 399")
	flags.DurationVar(&c.interval, "check-interval", 2*time.Second, "the pause between two checks")
	flags.DurationVar(&c.timeout, "check-timeout", 2*time.Second, "how long a check may take")
}

func (c *healthCheck) validate() error {
	u, err := url.Parse(c.url)
	switch {
	case c.url != "" && c.tcp:
		return errors.New("--check-tcp and --check-http are both set; choose one")
	case c.url != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https"):
		return errors.New("--check-http: this is not a URL; write it as in http://localhost:8080/healthz")
	case c.interval <= 0 || c.timeout <= 0:
		return errors.New("--check-interval and --check-timeout must be above 0; give durations such as 2s")
	}
	return nil
}

// await repeats the check until it passes or, if pass is false, until it fails.
// It returns false if ctx ends first.
func (c *healthCheck) await(ctx context.Context, instance registry.Instance, pass bool) bool {
	for logged := false; ; _ = kube.Pause(ctx, c.interval) {
		err := c.run(ctx, instance)
		if ctx.Err() != nil {
			return false
		}
		if err != nil && !logged {
			klog.InfoS("The check fails", "reason", kube.Redact(err))
			logged = true
		}
		if (err == nil) == pass {
			return true
		}
	}
}

func (c *healthCheck) run(ctx context.Context, instance registry.Instance) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	switch {
	case c.tcp:
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", instance.HostPort())
		if err != nil {
			return err
		}
		return conn.Close()
	case c.url != "":
		return c.get(ctx)
	}
	return nil
}

// checkClient makes each check reach the instance itself. It uses no proxy, follows no
// redirect, and doesn't reuse a connection from when the instance was healthy.
var checkClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (c *healthCheck) get(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url, nil)
	if err != nil {
		return err
	}
	response, err := checkClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusOK || response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s answers %s", c.url, response.Status)
	}
	return nil
}
