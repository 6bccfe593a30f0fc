package hub

import (
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

// minRelistGap keeps a member that goes over its limit again and again from costing the others much.
const minRelistGap = 30 * time.Second

var errMemberShrank = errors.New("a member that was over its limit has shrunk")

// recordSink is a Reader as the cache of the hub's records.
type recordSink Reader

// List implements informers.Sink.
func (s *recordSink) List() (add func(*corev1.PodTemplate), commit func()) {
	r := (*Reader)(s)
	listed, drains := map[string]*recordSet{}, map[string]drainRecord{}
	add = func(stored *corev1.PodTemplate) {
		if stored.Namespace == Namespace {
			drains[stored.Name] = drainRecordOf(stored)
		} else if name, isMember := MemberOf(stored.Namespace); isMember {
			if listed[name] == nil {
				listed[name] = newRecordSet(r.opts.MemberBytes)
			}
			entry, _ := newEntry(stored, r.entry(name, stored.Name))
			listed[name].put(stored.Name, entry)
		}
	}
	commit = func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for name := range listed {
			r.member(name)
		}
		for name, m := range r.members {
			if listed[name] == nil {
				listed[name] = newRecordSet(r.opts.MemberBytes)
			}
			m.replaceRecords(listed[name])
		}
		r.relistedAt, r.drainRecords = time.Now(), drains
		r.publishDrains()
		r.wakeUp()
	}
	return add, commit
}

// entry returns what is cached of a member's record, or nil.
func (r *Reader) entry(member, record string) *entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.members[member]; m != nil {
		return m.records.byName[record]
	}
	return nil
}

// Observe implements informers.Sink.
func (s *recordSink) Observe(stored *corev1.PodTemplate, deleted bool) error {
	r := (*Reader)(s)
	r.mu.Lock()
	defer r.mu.Unlock()
	if stored.Namespace == Namespace {
		delete(r.drainRecords, stored.Name)
		if !deleted {
			r.drainRecords[stored.Name] = drainRecordOf(stored)
		}
		r.publishDrains()
		return nil
	}
	name, isMember := MemberOf(stored.Namespace)
	if !isMember {
		return nil
	}
	m := r.member(name)
	if deleted {
		m.deleteRecord(stored.Name)
	} else {
		m.putRecord(stored)
	}
	// Only a list brings the records that had no room.
	if m.records.overLimit && m.records.size < m.records.limit/2 && time.Since(r.relistedAt) > minRelistGap {
		return errMemberShrank
	}
	return nil
}

// SetVerified implements informers.Sink. The hub's health tells the members all that they need of it.
func (*recordSink) SetVerified(bool) {}

// Names implements informers.Sink.
func (s *recordSink) Names() (names []cache.ObjectName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.drainRecords {
		names = append(names, cache.NewObjectName(Namespace, name))
	}
	for _, m := range s.members {
		for name := range m.records.byName {
			names = append(names, cache.NewObjectName(m.namespace, name))
		}
	}
	return names
}

// Matches implements informers.Sink.
func (s *recordSink) Matches(name cache.ObjectName, stored *corev1.PodTemplate) bool {
	var digest Digest
	if stored != nil {
		digest = DigestOf(stored)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if name.Namespace == Namespace {
		return s.drainRecords[name.Name].digest == digest
	}
	member, isMember := MemberOf(name.Namespace)
	m := s.members[member]
	switch {
	case !isMember:
		return true
	case m == nil:
		return stored == nil
	case m.records.byName[name.Name] != nil:
		return m.records.byName[name.Name].digest == digest
	case stored != nil && m.records.overLimit:
		// Another list is of use only if the record has room by now.
		missing, _ := newEntry(stored, nil)
		return !m.records.hasRoom(missing)
	}
	return stored == nil
}
