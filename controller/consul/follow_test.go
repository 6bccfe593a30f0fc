package consul

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/svcbridge/svcbridge/kube/informers"
)

func TestFollowPacesAndResetsItsIndex(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const failure = 0
		indexes := []uint64{10, 10, 12, 3, 3, failure, 3}
		ctx, cancel := context.WithCancel(t.Context())
		health := informers.NewHealth(name)
		var got []string
		var last time.Time
		follow(ctx, health.NewStream("services"), func(_ context.Context, q query) (string, uint64, error) {
			if time.Since(last) < minQueryInterval {
				t.Errorf("asked again after %s", time.Since(last))
			}
			last = time.Now()
			if len(indexes) == 0 {
				cancel()
				return "", 0, ctx.Err()
			}
			index := indexes[0]
			indexes = indexes[1:]
			if index == failure {
				return "", 0, errors.New("down")
			}
			return fmt.Sprintf("%d after %d, healthy=%t", index, q.After, health.State().Healthy), index, nil
		}, func(answer string, index progress) {
			got = append(got, fmt.Sprintf("%s, %s", answer, index))
		})

		want := []string{
			"10 after 0, healthy=false, restarted",
			"10 after 10, healthy=true, unchanged",
			"12 after 10, healthy=true, advanced",
			"3 after 0, healthy=true, restarted",
			"3 after 0, healthy=false, restarted",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}

// A development agent can't be made to give these answers.
func TestAnswersThatAreNotTrusted(t *testing.T) {
	for _, test := range []struct {
		code               int
		leader, body, want string
	}{
		{http.StatusInternalServerError, "false", "No cluster leader", "No cluster leader"},
		{http.StatusOK, "false", `{"web":[]}`, "no leader"},
		{http.StatusOK, "true", `{}`, "service_prefix"},
		{
			http.StatusMovedPermanently, "true", `<a href="/elsewhere">Moved</a>`,
			"status 301: Moved Permanently; redirects",
		},
	} {
		agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Consul-KnownLeader", test.leader)
			w.Header().Set("X-Consul-LastContact", "0")
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(test.code)
			fmt.Fprint(w, test.body)
		}))
		if _, err := check(t.Context(), parseOptions(t, "--consul-address="+agent.URL)); err == nil ||
			!strings.Contains(err.Error(), test.want) {
			t.Errorf("%d %s: got %v, want %q", test.code, test.body, err, test.want)
		}
		agent.Close()
	}
}
