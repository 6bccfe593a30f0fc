package consulclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/kube"
)

const (
	// loginPause is how long a failed login's error is reused, so that many workers don't each try.
	loginPause = time.Second
	// replicationTime is how long a token that Consul has never accepted is kept, although the servers
	// that made it don't find it.
	replicationTime = 30 * time.Second
	// logoutTimeout fits in the time that the daemon waits for its tasks at exit.
	logoutTimeout = 1500 * time.Millisecond
)

// token returns the token for the next request, or "" for the one from the environment.
func (c *Client) token(ctx context.Context) (string, error) {
	switch {
	case c.session != nil:
		return c.session.token(ctx)
	case c.tokenFile != "":
		return readToken(c.tokenFile, "$"+api.HTTPTokenFileEnvName)
	}
	return "", nil
}

// readToken reads a file each time, so that the token can be rotated. It refuses an empty token:
// a read would be anonymous, and might show only part of the catalog.
func readToken(path, setting string) (string, error) {
	content, err := kube.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", setting, err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if token == "" {
		return "", fmt.Errorf("the token file %s is empty; write a token to it, or unset %s", path, setting)
	}
	return token, nil
}

func isUnknownToken(err error) bool {
	status, _ := errors.AsType[StatusError](err)
	return status.Code == http.StatusForbidden && strings.Contains(status.Body, "ACL not found")
}

// session holds the token of a login through an auth method.
type session struct {
	loginOptions
	acl *api.ACL

	mu     sync.Mutex
	secret string
	// keepUntil is when the token may next be replaced, and accepted is true once a request has worked with it.
	keepUntil time.Time
	accepted  bool
	// failure is the error of the last login, which is not repeated before retryAt.
	failure error
	retryAt time.Time
	closed  bool
}

// token logs in, unless there is a token already.
func (s *session) token(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return "", context.Canceled // Nothing would log a new token out.
	}
	if s.secret == "" && time.Now().After(s.retryAt) {
		s.failure = s.logIn(ctx)
		if s.failure != nil {
			s.retryAt = time.Now().Add(loginPause)
		}
	}
	return s.secret, s.failure
}

func (s *session) logIn(ctx context.Context) error {
	bearer, err := readToken(s.bearerFile, "--consul-auth-token-file")
	if err != nil {
		return err
	}
	err = attempt(ctx, "login", 0, func(ctx context.Context) error {
		token, _, err := s.acl.Login(&api.ACLLoginParams{AuthMethod: s.method, BearerToken: bearer, Meta: s.meta},
			s.options(ctx))
		if err == nil {
			s.secret, s.accepted, s.keepUntil = token.SecretID, false, time.Now().Add(replicationTime)
			klog.InfoS("Logged in to Consul", "authMethod", s.method, "accessor", token.AccessorID)
		}
		return err
	})
	if status, refused := errors.AsType[StatusError](err); refused {
		// The status is not wrapped, or a caller could take it for the answer to its own request. An
		// auth method's error may quote the bearer token.
		status.Body = strings.ReplaceAll(status.Body, bearer, "[token]")
		return fmt.Errorf("log in with the auth method %q: %s; check that it exists, "+
			"and that one of its binding rules matches this ServiceAccount", s.method, status.Error())
	} else if err != nil {
		return fmt.Errorf("log in with the auth method %q: %w", s.method, err)
	}
	return nil
}

func (s *session) options(ctx context.Context) *api.WriteOptions {
	return (&api.WriteOptions{Token: s.secret, Datacenter: s.datacenter, Namespace: s.namespace}).WithContext(ctx)
}

// markAccepted records that Consul has found a token.
func (s *session) markAccepted(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.secret == secret && !s.accepted {
		s.accepted, s.keepUntil = true, time.Time{}
	}
}

// dropIfGone is called when a request's token was not found, and reports whether the next request
// gets another. Consul also gives that answer for a token that is local to another datacenter, or not
// yet replicated. A new one would fare no better then, so the datacenter of the login is asked.
func (s *session) dropIfGone(ctx context.Context, secret string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.secret != secret {
		return true // Another request has replaced it already.
	}
	if time.Now().Before(s.keepUntil) {
		return false
	}
	s.keepUntil = time.Now().Add(loginPause)
	err := attempt(ctx, "token", 0, func(ctx context.Context) error {
		options := api.QueryOptions{
			Token: secret, Datacenter: s.datacenter, Namespace: s.namespace, RequireConsistent: true,
		}
		_, _, err := s.acl.TokenReadSelf(options.WithContext(ctx))
		return err
	})
	// The logout makes sure that no token is left behind, whatever made that read fail.
	if err == nil || s.destroyToken(ctx) != nil {
		return false
	}
	s.secret = ""
	return true
}

// destroyToken returns nil if Consul no longer has the token.
func (s *session) destroyToken(ctx context.Context) error {
	err := attempt(ctx, "logout", 0, func(ctx context.Context) error {
		_, err := s.acl.Logout(s.options(ctx))
		return err
	})
	if isUnknownToken(err) {
		return nil
	}
	return err
}

// logOut destroys the token, which would otherwise stay in Consul until it expires, if it ever does.
func (s *session) logOut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.secret == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), logoutTimeout)
	defer cancel()
	if err := s.destroyToken(ctx); err != nil {
		klog.ErrorS(nil, "Can't log out of Consul, so the token stays until it expires", "reason", kube.Redact(err))
	}
	s.secret = ""
}
