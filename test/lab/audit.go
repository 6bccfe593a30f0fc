package lab

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
)

// Requests are logged on arrival as well as at their end. A test can see a
// write's effect before its end is logged, but never before its arrival is.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- level: None
  resources: [{group: coordination.k8s.io, resources: [leases]}]
- level: Metadata
  userGroups: ["system:serviceaccounts"]
`

// A Request is one that the API server received.
type Request struct {
	Verb string
	// Resource is like "services" or "pods/status", or else a path like "/version".
	Resource        string
	Namespace, Name string
	// Code is 0 if the API server was stopped before it answered.
	Code int
}

func (r Request) String() string {
	return fmt.Sprintf("%s %s %s: %d", r.Verb, r.Resource, path.Join(r.Namespace, r.Name), r.Code)
}

// Requests are in order of arrival.
type Requests []Request

// Where returns the requests that keep accepts.
func (rs Requests) Where(keep func(Request) bool) Requests {
	var kept Requests
	for _, r := range rs {
		if keep(r) {
			kept = append(kept, r)
		}
	}
	return kept
}

// Verbs returns the requests with one of the verbs.
func (rs Requests) Verbs(verbs ...string) Requests {
	return rs.Where(func(r Request) bool { return slices.Contains(verbs, r.Verb) })
}

// Writes returns every attempt to change something, Events included.
func (rs Requests) Writes() Requests {
	return rs.Verbs("create", "update", "patch", "delete", "deletecollection")
}

// Reads returns gets and lists, but not watches. It leaves out the daemon's consistent read and its
// look for other programs' API groups, which come on a timer whatever a test does.
func (rs Requests) Reads() Requests {
	polled := []string{"/apis/k8s.ovn.org", "/apis/gateway.envoyproxy.io"}
	return rs.Verbs("get", "list").Where(func(r Request) bool {
		return r.Name != "svcbridge-health-check" && !slices.Contains(polled, r.Resource)
	})
}

// On returns the requests for one of the resources.
func (rs Requests) On(resources ...string) Requests {
	return rs.Where(func(r Request) bool { return slices.Contains(resources, r.Resource) })
}

// In returns the requests in one namespace.
func (rs Requests) In(namespace string) Requests {
	return rs.Where(func(r Request) bool { return r.Namespace == namespace })
}

func (rs Requests) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d requests", len(rs))
	for _, r := range rs {
		fmt.Fprintf(&text, "\n  %v", r)
	}
	return text.String()
}

// An Audit is a mark in one account's requests. Those for Leases are left out.
type Audit struct {
	log  *auditLog
	user string
	mark int
}

// Audit starts to count an account's requests from now.
func (c *Cluster) Audit(account *Account) (*Audit, error) {
	count, err := c.audit.count(account.User())
	return &Audit{log: c.audit, user: account.User(), mark: count}, err
}

// Requests returns all that arrived since the mark, once they are answered.
func (a *Audit) Requests(ctx context.Context) (requests Requests, err error) {
	end, err := a.log.count(a.user)
	if err != nil {
		return nil, err
	}
	err = pollPatiently(ctx, func() (err error) {
		requests, err = a.log.answered(a.user, a.mark, end)
		return err
	})
	return requests, err
}

// An auditLog reads each line of a cluster's log once, for all of its Audits.
type auditLog struct {
	path string

	mu     sync.Mutex
	offset int64
	byUser map[string][]*auditEntry
	open   map[string]*auditEntry // by audit ID
}

type auditEntry struct {
	Request
	id string
}

type auditEvent struct {
	AuditID, Stage, Verb, RequestURI string

	User           struct{ Username string }
	ObjectRef      struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus struct{ Code int }
}

func newAuditLog(path string) *auditLog {
	return &auditLog{path: path, byUser: map[string][]*auditEntry{}, open: map[string]*auditEntry{}}
}

func (l *auditLog) count(user string) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.catchUp()
	return len(l.byUser[user]), err
}

func (l *auditLog) answered(user string, from, to int) (Requests, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.catchUp(); err != nil {
		return nil, err
	}
	var requests Requests
	for _, entry := range l.byUser[user][from:to] {
		if l.open[entry.id] != nil {
			return nil, fmt.Errorf("no answer yet to %v", entry.Request)
		}
		requests = append(requests, entry.Request)
	}
	return requests, nil
}

// abandon stops waiting for the answers of an API server that was killed.
func (l *auditLog) abandon() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.catchUp() // the next reader meets the same error
	clear(l.open)
}

func (l *auditLog) catchUp() error {
	file, err := os.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewReader(io.NewSectionReader(file, l.offset, math.MaxInt64-l.offset))
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil // a half-written line is read again next time
		} else if err != nil {
			return err
		}
		var event auditEvent
		if err := json.Unmarshal(line, &event); err != nil {
			return fmt.Errorf("read %s at byte %d: %w", l.path, l.offset, err)
		}
		l.offset += int64(len(line))
		l.record(&event)
	}
}

func (l *auditLog) record(event *auditEvent) {
	entry := l.open[event.AuditID]
	switch {
	case event.Stage == "RequestReceived":
		entry = &auditEntry{id: event.AuditID}
		l.open[entry.id] = entry
		l.byUser[event.User.Username] = append(l.byUser[event.User.Username], entry)
	case entry == nil:
		return // the end of a watch, whose start was its answer
	default:
		delete(l.open, entry.id)
	}
	object := event.ObjectRef
	entry.Request = Request{
		event.Verb, path.Join(object.Resource, object.Subresource), object.Namespace, object.Name,
		event.ResponseStatus.Code,
	}
	if entry.Resource == "" {
		entry.Resource, _, _ = strings.Cut(event.RequestURI, "?")
	}
}
