package registry_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/registry"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestSeveralInstances(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	odd := registry.Instance{
		Name: "web", ID: "c/" + strings.Repeat("é", 200), Address: "2001:DB8::1", Port: 443,
		Tags: []string{"serviceName=other", "url=https://example.test/?a=b", "k=2", "k=1", "\x00 \n"},
	}
	want := []registry.Instance{web("a", "zone=1", "canary"), web("b", "zone=1"), odd}
	for _, i := range []int{2, 0, 1} {
		s.register(want[i])
	}
	s.register(registry.Instance{Name: "other", Address: "192.0.2.2", Port: 80})
	s.create(handWritten("malformed", "x", 3600))
	lab.Must(s.leases.Patch(t.Context(), "malformed", "application/merge-patch+json",
		[]byte(`{"metadata":{"labels":{"servicePort":"http"}}}`), metav1.PatchOptions{}))(t)

	if diff := cmp.Diff(want, lab.Must(s.Query(t.Context(), "web", nil))(t)); diff != "" {
		t.Error(diff)
	}
	lab.Check(t,
		errors.Join(s.finds("a b", "zone=1")(), s.finds("a", "canary", "zone=1")(), s.finds(odd.ID, odd.Tags...)()))
	if _, err := s.GetEndpointAddress(t.Context(), "web", []string{"zone=2"}); !errors.Is(err, registry.ErrNotFound) {
		t.Errorf("got %v, want ErrNotFound", err)
	}
	picked := map[string]bool{}
	lab.Eventually(t, func() error {
		picked[lab.Must(s.GetEndpointAddress(t.Context(), "web", nil))(t)] = true
		if !picked["192.0.2.1:80"] || !picked["[2001:DB8::1]:443"] {
			return fmt.Errorf("only %v were picked", picked)
		}
		return nil
	})
}

// buildRegistrant builds testdata/registrant in a module of its own.
func buildRegistrant(t *testing.T) string {
	dir, root := t.TempDir(), lab.Must(filepath.Abs(".."))(t)
	for _, file := range []string{"../go.mod", "../go.sum", "testdata/registrant/main.go"} {
		lab.Check(t, os.WriteFile(filepath.Join(dir, filepath.Base(file)), lab.Must(os.ReadFile(file))(t), 0o600))
	}
	const module = "github.com/svcbridge/svcbridge"
	for _, args := range [][]string{
		{
			"mod", "edit", "-module=example.test/registrant", "-require=" + module + "@v0.0.0",
			"-replace=" + module + "=" + root,
		},
		{"build", "-ldflags=-s -w", "-o", "registrant"},
	} {
		lab.Must(lab.Command{
			Path: "go", Args: args, Dir: dir, Env: []string{"CGO_ENABLED=0", "GOWORK=off"},
		}.Output(t.Context()))(t)
	}
	return filepath.Join(dir, "registrant")
}

func TestAnotherModulesProgramExitsOrIsKilled(t *testing.T) {
	t.Parallel()
	s, program := newSite(t), buildRegistrant(t)
	start := func(id string) *lab.Process {
		p := lab.Must(lab.StartProcess(lab.Command{
			Path: program, Args: []string{cluster.Kubeconfig, s.namespace, id},
		}))(t)
		t.Cleanup(p.Stop)
		return p
	}
	h := s.watch()
	a := start("a")
	h.await("", "a")
	b := start("b")
	h.await("", "a", "a b")

	a.Signal(syscall.SIGTERM)
	if code := lab.Must(a.Wait(t.Context()))(t); code != 0 || len(s.allLeases()) != 1 {
		t.Fatalf("exit code %d, Leases %v\n%s", code, s.allLeases(), a.Logs())
	}
	b.Stop()
	h.await("", "a", "a b", "b", "")
	lab.Eventually(t, s.finds(""))
	if len(s.allLeases()) != 1 {
		t.Error("the killed instance should have expired with its Lease in place")
	}
}

func TestDeletedLeaseIsTakenAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	lost := s.register(web("a")).Lost()
	h := s.watch()
	lab.Check(t, s.leases.Delete(t.Context(), s.allLeases()[0].Name, metav1.DeleteOptions{}))
	h.await("a", "", "a")
	select {
	case <-lost:
		t.Error("nobody else held the Lease, yet it was reported lost")
	default:
	}
}

func TestRestartWithTheSameIDReplacesItsPredecessor(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	old := s.register(web("a", "v=1"))
	successor := s.register(web("a", "v=2"))
	receive(t, old.Lost())
	if err := old.Err(); !errors.Is(err, registry.ErrTaken) {
		t.Errorf("got %v, want ErrTaken", err)
	}
	lab.Check(t, errors.Join(old.DeRegister(), successor.Err(), s.finds("a", "v=2")()))
	if err := old.WaitHeld(t.Context()); !errors.Is(err, registry.ErrDeregistered) {
		t.Errorf("got %v, want ErrDeregistered", err)
	}
}

func TestRegisterRefuses(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	foreign := s.create(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "web"}})
	if _, err := s.Register(t.Context(), web("a"), registry.Exclusive()); !errors.Is(err, registry.ErrNotRegistration) {
		t.Errorf("over a foreign Lease: got %v", err)
	}
	if s.allLeases()[0].ResourceVersion != foreign.ResourceVersion {
		t.Error("the foreign Lease was written")
	}
	nowhere := lab.Must(registry.New(config, "nowhere"))(t)
	if _, err := nowhere.Register(t.Context(), web("a")); err == nil ||
		!strings.Contains(err.Error(), `"nowhere" not found`) {
		t.Errorf("in a missing namespace: got %v", err)
	}
}

// A turn is what an exclusive Register returned.
type turn struct {
	*registry.Registration
	err error
}

// queue starts an exclusive registration, and returns once it stands by.
func (s *site) queue(id string, turns chan<- turn) {
	linked, l := s.linked()
	go func() {
		r, err := linked.Register(s.t.Context(), web(id), registry.Exclusive(), registry.TTL(ttl))
		turns <- turn{r, err}
	}()
	l.awaitWatches(s.t, 1)
}

func nextHolder(t *testing.T, turns <-chan turn) *registry.Registration {
	t.Helper()
	next := receive(t, turns)
	lab.Check(t, next.err)
	t.Cleanup(func() { lab.Check(t, next.DeRegister()) })
	return next.Registration
}

func TestExclusivePassesOnAtRelease(t *testing.T) {
	t.Parallel()
	s, turns := newSite(t), make(chan turn, 3)
	// With this TTL only a release can explain a take-over.
	holder := s.register(web("a"), registry.Exclusive(), registry.TTL(time.Hour))
	for _, id := range []string{"a", "b", "c"} {
		s.queue(id, turns)
	}
	for range 3 {
		lab.Consistently(t, time.Second, func() error {
			if len(turns) > 0 {
				return errors.New("two holders")
			}
			return s.finds(holder.Instance().ID)()
		})
		lab.Check(t, holder.DeRegister())
		holder = nextHolder(t, turns)
	}
}

func TestAStandbyOutlastsAnAdmissionPolicy(t *testing.T) {
	t.Parallel()
	s, turns := newSite(t), make(chan turn, 1)
	holder := s.register(web("a"), registry.Exclusive())
	s.queue("b", turns)
	lift := rig.DenyWrites(t, cluster.For(t), s.namespace, "leases", func() error {
		_, err := s.leases.Create(t.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "probe"}},
			rig.DryRun)
		return err
	})
	receive(t, holder.Lost())
	_ = holder.DeRegister() // The policy denies the release too, so the Lease expires.
	lab.Consistently(t, ttl, func() error {
		if len(turns) > 0 {
			return fmt.Errorf("the standby gave up: %w", (<-turns).err)
		}
		return nil
	})
	lift()
	nextHolder(t, turns)
}

func TestTakeOverWhoseAnswerWasLostIsNotWaitedOut(t *testing.T) {
	t.Parallel()
	s, turns := newSite(t), make(chan turn, 1)
	holder := s.register(web("a"), registry.Exclusive())
	linked, l := s.linked()
	go func() {
		r, err := linked.Register(t.Context(), web("b"), registry.Exclusive(), registry.TTL(time.Hour))
		turns <- turn{r, err}
	}()
	l.awaitWatches(t, 1)
	l.lose.Store(true)
	lab.Check(t, holder.DeRegister())
	nextHolder(t, turns)
}

func TestExclusiveHolderThatIsCutOffLearnsFirst(t *testing.T) {
	t.Parallel()
	for name, deleted := range map[string]bool{"expiry": false, "Lease deleted behind its back": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, turns := newSite(t), make(chan turn, 1)
			remote, l := s.linked()
			first := remote.register(web("a", "old"), registry.Exclusive())
			lost := first.Lost()
			s.queue("b", turns)
			l.cut.Store(true)
			if deleted {
				lab.Check(t, s.leases.Delete(t.Context(), "web", metav1.DeleteOptions{}))
			}
			second := nextHolder(t, turns)
			select {
			case <-lost:
			default:
				t.Fatal("two holders")
			}
			if _, kept := s.allLeases()[0].Labels["old"]; kept || !errors.Is(first.Err(), registry.ErrExpired) {
				t.Errorf("predecessor's tag kept: %t; its error: %v", kept, first.Err())
			}

			l.cut.Store(false)
			l.awaitWatches(t, 1)
			lab.Check(t, errors.Join(second.Err(), s.finds("b")(), second.DeRegister()))
			lab.Check(t, errors.Join(first.WaitHeld(t.Context()), s.finds("a", "old")()))
		})
	}
}
