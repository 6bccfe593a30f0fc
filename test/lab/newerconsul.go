package lab

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"

	"github.com/hashicorp/consul/api"
)

const (
	// portsMeta is the metadata key that holds an instance's named ports in the real agent.
	portsMeta = "lab-ports"

	indexHeader = "X-Consul-Index"
	tokenHeader = "X-Consul-Token"
)

// NewerAgent returns the URL of a proxy that makes a plain-HTTP agent answer reads like a newer one.
// The newest Consul that the lab can install is 1.7.3. The proxy adds three things:
//
//   - the header X-Consul-Results-Filtered-By-ACLs, if the management token would see more;
//   - an instance's Ports;
//   - the parameters ns and partition, which it accepts and ignores.
func (c *TestConsul) NewerAgent() string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, err := c.readAsNewer(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		maps.Copy(w.Header(), answer.header)
		w.Header().Del("Content-Length")
		w.WriteHeader(answer.code)
		_, _ = w.Write(answer.body)
	}))
	c.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

type consulAnswer struct {
	code   int
	header http.Header
	body   []byte
}

func (c *Consul) readAsNewer(r *http.Request) (consulAnswer, error) {
	query := r.URL.Query()
	query.Del("ns")
	query.Del("partition")
	for {
		answer, err := c.get(r.Context(), r.URL.EscapedPath(), query, r.Header.Get(tokenHeader))
		if err != nil || answer.code != http.StatusOK {
			return answer, err
		}
		query.Del("index")
		whole, err := c.get(r.Context(), r.URL.EscapedPath(), query, c.Token)
		if err != nil {
			return answer, err
		}
		// After a write between the two reads, the answers can't be compared.
		if whole.header.Get(indexHeader) != answer.header.Get(indexHeader) {
			continue
		}
		if countItems(answer.body) < countItems(whole.body) {
			answer.header.Set("X-Consul-Results-Filtered-By-ACLs", "true")
		}
		if strings.HasPrefix(r.URL.Path, "/v1/health/service/") {
			answer.body, err = withPorts(answer.body)
		}
		return answer, err
	}
}

func (c *Consul) get(ctx context.Context, path string, query url.Values, token string) (consulAnswer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL+path+"?"+query.Encode(), nil)
	if err != nil {
		return consulAnswer{}, err
	}
	request.Header.Set(tokenHeader, token)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return consulAnswer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return consulAnswer{response.StatusCode, response.Header, body}, err
}

// countItems returns the length of a JSON array or object.
func countItems(body []byte) int {
	var array []json.RawMessage
	var object map[string]json.RawMessage
	_, _ = json.Unmarshal(body, &array), json.Unmarshal(body, &object) // one of them fails
	return len(array) + len(object)
}

func withPorts(body []byte) ([]byte, error) {
	var entries []*api.ServiceEntry
	if err := json.Unmarshal(body, &entries); err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if ports := entry.Service.Meta[portsMeta]; ports != "" {
			if err := json.Unmarshal([]byte(ports), &entry.Service.Ports); err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(entries)
}
