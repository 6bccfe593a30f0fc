package informers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/svcbridge/svcbridge/kube"
)

// scriptedServer is an API server for one kind, in memory and with faults. It
// keeps to the real one where that matters: a watch from a future version is
// accepted, and skips all events up to that version.
type scriptedServer[T kube.Object, List runtime.Object] struct {
	newList func([]T, metav1.ListMeta) List

	mu sync.Mutex
	// events is the whole history. An event's version is its index plus one.
	events []scriptedEvent[T]
	// compacted is the oldest version that a watch may start from.
	compacted int
	// restarts ends the open watches when it changes.
	restarts int
	// restoredAt is when the latest restore ends.
	restoredAt time.Time
	faults     faults
	// lists counts the full lists, and reads the lists of one name.
	lists, reads int
	// connections ends the open watches as a broken connection does when it changes.
	connections int
	// openWatches counts the watches that have not ended.
	openWatches atomic.Int32
	// wake is closed and replaced on each change.
	wake chan struct{}
}

type scriptedEvent[T kube.Object] struct {
	kind watch.EventType
	obj  T
	// lost events reach no watch.
	lost bool
}

type faults struct {
	// refuse fails every request, and pageErr those for a later page.
	refuse, pageErr error
	// silent makes requests and open watches hang until their context ends.
	silent bool
	// stuck makes requests hang even beyond that.
	stuck      bool
	delay      time.Duration
	duplicates bool
	loseEvents bool
	// lateEvents holds up the open watches, and lets requests pass.
	lateEvents bool
	// closeAfter, if set, ends each watch that early.
	closeAfter time.Duration
	// breakOff makes that end a broken connection.
	breakOff bool
	// lateAnswer holds back the answer to a watch that the server has begun.
	lateAnswer time.Duration
	// noEtcd makes lists hang, while watches have no events and end on time.
	noEtcd bool
	// listErr fails full lists, and readErr those of one name.
	listErr, readErr error
}

var errRefused = errors.New("connection refused")

func newConfigMapServer() *scriptedServer[*corev1.ConfigMap, *corev1.ConfigMapList] {
	return &scriptedServer[*corev1.ConfigMap, *corev1.ConfigMapList]{
		wake: make(chan struct{}),
		newList: func(items []*corev1.ConfigMap, meta metav1.ListMeta) *corev1.ConfigMapList {
			list := &corev1.ConfigMapList{ListMeta: meta}
			for _, item := range items {
				list.Items = append(list.Items, *item)
			}
			return list
		},
	}
}

func (s *scriptedServer[T, List]) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.wake)
	s.wake = make(chan struct{})
}

func (s *scriptedServer[T, List]) setFaults(f faults) { s.edit(func() { s.faults = f }) }

func (s *scriptedServer[T, List]) put(obj T) { s.append(watch.Modified, obj) }

func (s *scriptedServer[T, List]) remove(name string) {
	if obj, exists := s.state()[name]; exists {
		s.append(watch.Deleted, obj)
	}
}

func (s *scriptedServer[T, List]) append(kind watch.EventType, obj T) {
	s.edit(func() {
		obj = obj.DeepCopyObject().(T)
		obj.SetResourceVersion(strconv.Itoa(len(s.events) + 1))
		s.events = append(s.events, scriptedEvent[T]{kind, obj, s.faults.loseEvents})
	})
}

// restore forgets all but the first events, and breaks the open watches. Requests then wait for
// a second, which is less than any real etcd needs to stop, be restored and start.
func (s *scriptedServer[T, List]) restore(events int) {
	s.edit(func() {
		s.restoredAt = time.Now().Add(time.Second)
		s.events = slices.Clone(s.events[:events])
		s.compacted, s.restarts = min(s.compacted, events), s.restarts+1
	})
}

// expire makes the open watches and all older versions too old.
func (s *scriptedServer[T, List]) expire() {
	s.edit(func() { s.compacted, s.restarts = len(s.events), s.restarts+1 })
}

func (s *scriptedServer[T, List]) reconnect() { s.edit(func() { s.connections++ }) }

func (s *scriptedServer[T, List]) version() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.events)
}

func (s *scriptedServer[T, List]) listCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lists
}

func (s *scriptedServer[T, List]) state() map[string]T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stateAt(len(s.events))
}

func (s *scriptedServer[T, List]) stateAt(version int) map[string]T {
	state := map[string]T{}
	for _, event := range s.events[:version] {
		state[event.obj.GetName()] = event.obj
		if event.kind == watch.Deleted {
			delete(state, event.obj.GetName())
		}
	}
	return state
}

// admit holds a request for as long as the faults say.
func (s *scriptedServer[T, List]) admit(ctx context.Context, needsEtcd bool) error {
	for delayed := false; ; delayed = true {
		s.mu.Lock()
		f, wake, down := s.faults, s.wake, time.Until(s.restoredAt)
		s.mu.Unlock()
		switch {
		case f.stuck:
			<-wake
		case f.silent || f.noEtcd && needsEtcd:
			select {
			case <-wake:
			case <-ctx.Done():
				return ctx.Err()
			}
		case !delayed && f.delay > 0:
			if err := kube.Pause(ctx, f.delay); err != nil {
				return err
			}
		case down > 0:
			if err := kube.Pause(ctx, down); err != nil {
				return err
			}
		default:
			return cmp.Or(f.refuse, ctx.Err())
		}
	}
}

func (s *scriptedServer[T, List]) Get(ctx context.Context, name string, _ metav1.GetOptions) (obj T, _ error) {
	if err := s.admit(ctx, true); err != nil {
		return obj, err
	}
	if stored, exists := s.state()[name]; exists {
		return stored.DeepCopyObject().(T), nil
	}
	return obj, apierrors.NewNotFound(corev1.Resource("scripted"), name)
}

// scriptedPage is small, as a real server may also return less than the limit.
const scriptedPage = 4

type continueToken struct{ version, offset, restarts int }

func (t continueToken) String() string { return fmt.Sprint(t.version, t.offset, t.restarts) }

func parseToken(text string) (t continueToken) {
	_, _ = fmt.Sscan(text, &t.version, &t.offset, &t.restarts) // String wrote it.
	return t
}

func (s *scriptedServer[T, List]) List(ctx context.Context, opts metav1.ListOptions) (list List, _ error) {
	if err := s.admit(ctx, true); err != nil {
		return list, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if opts.FieldSelector == "metadata.name="+readName {
		s.reads++
		return s.newList(nil, metav1.ListMeta{}), s.faults.readErr
	}
	if s.faults.listErr != nil {
		return list, s.faults.listErr
	}
	token := continueToken{len(s.events), 0, s.restarts}
	if opts.Continue != "" {
		token = parseToken(opts.Continue)
	}
	switch {
	case opts.Continue == "":
		s.lists++
	case token.restarts != s.restarts:
		return list, apierrors.NewResourceExpired("the continue token is too old")
	case s.faults.pageErr != nil:
		return list, s.faults.pageErr
	}
	state := s.stateAt(token.version)
	names := slices.Sorted(maps.Keys(state))[token.offset:]
	meta := metav1.ListMeta{ResourceVersion: strconv.Itoa(token.version)}
	if opts.Limit > 0 && len(names) > scriptedPage {
		token.offset += scriptedPage
		names, meta.Continue = names[:scriptedPage], token.String()
	}
	var items []T
	for _, name := range names {
		items = append(items, state[name].DeepCopyObject().(T))
	}
	return s.newList(items, meta), nil
}

func (s *scriptedServer[T, List]) Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	if err := s.admit(ctx, false); err != nil {
		return nil, err
	}
	events := make(chan watch.Event)
	stream := watch.NewProxyWatcher(events)
	sent, _ := strconv.Atoi(opts.ResourceVersion)
	s.mu.Lock()
	restarts, length, tooOld := s.restarts, time.Duration(*opts.TimeoutSeconds)*time.Second, sent < s.compacted
	connections, lateAnswer, breaksOff := s.connections, s.faults.lateAnswer, false
	if cut := s.faults.closeAfter; cut > 0 && cut < length {
		length, breaksOff = cut, s.faults.breakOff
	}
	s.mu.Unlock()
	send := func(kind watch.EventType, obj runtime.Object) {
		select {
		case events <- watch.Event{Type: kind, Object: obj}:
		case <-stream.StopChan():
		}
	}
	s.openWatches.Add(1)
	go func() {
		defer s.openWatches.Add(-1)
		defer close(events)
		if tooOld {
			send(watch.Error, &apierrors.NewResourceExpired("too old resource version").ErrStatus)
			return
		}
		for timeout, due := time.After(length), false; ; {
			s.mu.Lock()
			f, wake, broken := s.faults, s.wake, s.restarts != restarts || s.faults.refuse != nil
			disconnected := s.connections != connections || due && breaksOff
			news := slices.Clone(s.events[min(sent, len(s.events)):])
			s.mu.Unlock()
			switch {
			case disconnected:
				send(watch.Error,
					apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet,
						"ClientWatchDecoding").AsObject(io.ErrUnexpectedEOF))
				return
			case f.noEtcd && due:
				return
			case f.silent || f.lateEvents || f.noEtcd:
			case broken:
				send(watch.Error, &apierrors.NewInternalError(errRefused).ErrStatus)
				return
			default:
				for _, event := range news {
					for i := 0; !event.lost && (i == 0 || i == 1 && f.duplicates); i++ {
						send(event.kind, event.obj.DeepCopyObject())
					}
				}
				sent += len(news)
				if due {
					return
				}
			}
			select {
			case <-wake:
			case <-timeout:
				due = true
			case <-stream.StopChan():
				return
			}
		}
	}()
	if err := kube.Pause(ctx, lateAnswer); err != nil {
		stream.Stop()
		return nil, err
	}
	return stream, nil
}
