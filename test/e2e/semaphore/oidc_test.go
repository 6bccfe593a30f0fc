package semaphore

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/svcbridge/svcbridge/test/lab"
)

func TestAKubeconfigWithTheOIDCProviderRefreshesItsToken(t *testing.T) {
	s := newSite(t)
	// An account's token is a JWT that the API server accepts, so the issuer hands those out.
	tokens := map[string]string{
		"for-west": s.Account.Config.BearerToken, "for-east": s.reader.Config.BearerToken,
		"of-a-new-login": s.reader.Config.BearerToken,
	}
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodGet {
			fmt.Fprintf(w, `{"token_endpoint":"http://%s/token"}`, r.Host)
		} else {
			fmt.Fprintf(w, `{"access_token":"unused","id_token":%q,"refresh_token":"rotated"}`,
				tokens[r.FormValue("refresh_token")])
		}
	}))
	defer issuer.Close()
	expired := "e30." +
		base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(-time.Hour).Unix())) + ".x"
	withOIDC := func(from, refreshToken string) string {
		config, err := clientcmd.LoadFromFile(from)
		if err != nil {
			t.Fatal(err)
		}
		config.AuthInfos[config.CurrentContext] = &clientcmdapi.AuthInfo{
			AuthProvider: &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{
				"idp-issuer-url": issuer.URL, "client-id": "svcbridge", "id-token": expired,
				"refresh-token": refreshToken,
			}},
		}
		return s.write("kubeconfig", string(lab.Must(clientcmd.Write(*config))(t)))
	}
	west, east := withOIDC(s.Account.Kubeconfig, "for-west"), withOIDC(s.reader.Kubeconfig, "for-east")
	s.serve(s.east, "web", "10.1.0.1", s.mirrored())
	d := s.Start("--kubeconfig="+west, "--mirror-selector=mirror="+s.ns, "--remote-kubeconfig=east="+east)
	s.await(s.leadsTo("web-east", "10.1.0.1"))
	for _, path := range []string{west, east} {
		lab.Check(t, contains(string(lab.Must(os.ReadFile(path))(t)), "refresh-token: rotated"))
	}

	t.Log("tokens that a person puts into the file are used with no restart, and only they cause a new connection")
	lab.Check(t, os.Rename(withOIDC(s.reader.Kubeconfig, "of-a-new-login"), east))
	lab.Eventually(t, func() error {
		return contains(string(lab.Must(os.ReadFile(east))(t)), "refresh-token: rotated")
	})
	s.serve(s.east, "api", "10.1.0.2", s.mirrored())
	s.await(s.leadsTo("api-east", "10.1.0.2"))
	if n := strings.Count(d.Logs(), "Connecting to a remote"); n != 2 {
		t.Errorf("the daemon has connected %d times", n)
	}
}
