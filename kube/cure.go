package kube

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// Cure says what to do about a failed request to an API server. renew is the advice for a
// credential that the server doesn't accept.
func Cure(err error, renew string) string {
	_, wrongName := errors.AsType[x509.HostnameError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case IsUnreachable(err):
		return "check the server's address in the kubeconfig, and the route and the firewall between here and there"
	case apierrors.IsUnauthorized(err):
		return "the credential has expired or was revoked; " + renew
	case apierrors.IsForbidden(err):
		return "the credential lacks a right; " + renew
	case wrongName:
		return "use an address that the server's certificate names, or set tls-server-name in the kubeconfig"
	case untrusted:
		return "the kubeconfig's certificate authority doesn't vouch for this server; " + renew
	}
	return "make sure that the kubeconfig works with kubectl, and that its API server is well"
}

// IsUnreachable reports whether a request failed because the server didn't respond at all.
func IsUnreachable(err error) bool {
	_, broken := errors.AsType[*net.OpError](err)
	return broken || utilnet.IsTimeout(err) || utilnet.IsProbableEOF(err)
}

var plainWord = regexp.MustCompile(`^[-\w@%+=:,./]+$`)

// ShellWord quotes a user's text, such as a context's name, for a command that a cure suggests.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
