package remotes

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	for address, accepted := range map[string]bool{
		"https://ca.example/ca.pem":       true,
		"http://127.0.0.1:8080/ca.pem":    true,
		"http://[::1]/ca.pem":             true,
		"HTTP://LocalHost/ca.pem":         true,
		"http://ca.example/ca.pem":        false,
		"HTTP://192.0.2.1/ca.pem":         false,
		"http://localhost.example/ca.pem": false,
		"http://127.0.0.1@ca.example/":    false,
		"ftp://127.0.0.1/ca.pem":          false,
	} {
		if err := (Direct{CAURL: address}).CheckCAURL(); (err == nil) != accepted {
			t.Errorf("%s gives the error %v", address, err)
		}
	}
}

func TestARedirectToPlainHTTPIsRefused(t *testing.T) {
	// The port is not valid, so nothing is dialled even if the redirect is followed.
	server := httptest.NewServer(http.RedirectHandler("http://192.0.2.1:99999/ca.pem", http.StatusFound))
	defer server.Close()
	if _, err := (&fetchedAuthority{url: server.URL}).fetch(); !errors.Is(err, errPlainHTTP) {
		t.Errorf("got the error %v", err)
	}
}
