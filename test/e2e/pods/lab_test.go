package pods

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/test/lab"
)

// A fault that broke less than it claims would make the other tests pass for nothing, so this one
// looks at each with no daemon.
func TestFaultsBreakWhatTheyClaim(t *testing.T) {
	needPods(t)
	ctx := t.Context()
	f := lab.NewFleet(t, lab.FleetOptions{Names: []string{"west", "east"}})
	west, east := f.Cluster("west"), f.Cluster("east")
	lab.Check(t, east.Serve(ctx, shop, "web"))
	podIP := func() string {
		return lab.Must(east.Client.CoreV1().Pods(shop).Get(ctx, "web", metav1.GetOptions{}))(t).Status.PodIP
	}
	firstIP := podIP()
	// An open connection keeps a pod's network namespace after its death.
	open := lab.Must(f.Router.DialContext(ctx, "tcp", fmt.Sprint(firstIP, ":", lab.TargetPort)))(t)
	defer open.Close()
	toPod := lab.Must(west.StartClient(ctx, shop, fmt.Sprint(firstIP, ":", lab.TargetPort)))(t)
	// The API server answers plain HTTP with the status 400.
	toAPIServer := lab.Must(west.StartClient(ctx, shop, strings.TrimPrefix(east.Server(), "https://")))(t)

	const answers, silent, refused = "", "Client.Timeout", "400 Bad Request"
	allEndIn := func(client *lab.PodClient, failure string) func() error {
		return func() error {
			requests := lab.Must(client.Since(ctx, time.Now().Add(-time.Second)))(t)
			// Requests that hang for a second must not hold up the next ones.
			if len(requests) < 10 {
				return fmt.Errorf("only %d requests to %s were started in a second", len(requests), client.Host)
			}
			if failure == answers {
				return requests.Err()
			}
			for _, request := range requests {
				if !strings.Contains(request.Failure, failure) {
					return fmt.Errorf("a request to %s ended as %+v, want %q", client.Host, request, failure)
				}
			}
			return nil
		}
	}
	for _, fault := range []struct {
		name           string
		inject         func(context.Context) (lab.Repair, error)
		pod, apiServer string
		podLives       bool
	}{
		{"a cut path", east.CutPodPath, silent, refused, true},
		{"a lost API server", east.LoseAPIServer, answers, silent, true},
		{"a dead cluster", east.Kill, silent, silent, false},
	} {
		t.Log(fault.name)
		lab.Eventually(t, allEndIn(toPod, answers))
		lab.Eventually(t, allEndIn(toAPIServer, refused))
		repair := lab.Must(fault.inject(ctx))(t)
		lab.Eventually(t, allEndIn(toPod, fault.pod))
		lab.Eventually(t, allEndIn(toAPIServer, fault.apiServer))
		routes := lab.Must(
			lab.Command{Path: "ip", Args: []string{"route", "show", firstIP}, Netns: east.Node}.Output(ctx))(t)
		if hasLink := routes != ""; hasLink != fault.podLives {
			t.Errorf("after %s, the node's route to the pod is %q", fault.name, routes)
		}
		lab.Check(t, repair(ctx))
	}

	t.Log("the dead cluster's pod starts again, at a new address")
	lab.Eventually(t, func() error {
		if ip := podIP(); ip == firstIP || ip == "" {
			return errors.New("the pod has no new address")
		}
		return east.CheckAddresses(ctx, shop, "web", podIP())
	})
	lab.Eventually(t, lab.Must(east.StartClient(ctx, shop, "web"))(t).IsAnsweredBy("east"))
}

func TestFleetLeavesTheMachineAlone(t *testing.T) {
	needPods(t)
	lab.Need(t, lab.CanRunPods(t.Context()))
	settings := func() map[string]string {
		values := map[string]string{}
		for _, path := range []string{
			"/proc/self/mountinfo", "/proc/sys/net/ipv4/ip_forward", "/proc/sys/vm/overcommit_memory",
			"/proc/sys/vm/panic_on_oom",
			"/proc/sys/kernel/panic", "/proc/sys/kernel/panic_on_oops", "/proc/sys/kernel/keys/root_maxkeys",
			"/proc/sys/kernel/keys/root_maxbytes",
		} {
			values[path] = string(lab.Must(os.ReadFile(path))(t))
		}
		return values
	}
	cgroups := func() string {
		find := lab.Command{
			Path: "find",
			Args: []string{
				"/sys/fs/cgroup", "-name", fmt.Sprintf("svcbridge-lab-%d-*", os.Getpid()), "-print", "-prune",
			},
		}
		// Other programs' cgroups may vanish during the search, so the exit code means nothing.
		return lab.Must(find.Run(t.Context()))(t).Stdout
	}
	temp := lab.Must(os.MkdirTemp("", ""))(t)
	defer os.RemoveAll(temp)
	t.Setenv("TMPDIR", temp)
	before := settings()

	f := lab.NewFleet(t, lab.FleetOptions{Names: []string{"west"}})
	lab.Check(t, f.Cluster("west").Serve(t.Context(), shop, "web"))
	if diff := cmp.Diff(before, settings()); diff != "" {
		t.Errorf("the machine's settings or mounts have changed:\n%s", diff)
	}
	if routes := lab.Must(f.Command("ip", "route", "show", "table", "all").Output(t.Context()))(t); strings.Contains(
		routes, "default") {
		t.Errorf("the router has a route out:\n%s", routes)
	}
	if cgroups() == "" {
		t.Error("the node has no cgroup of its own")
	}

	f.Stop()
	if left := cgroups(); left != "" {
		t.Errorf("these cgroups are left:\n%s", left)
	}
	if left := lab.Must(filepath.Glob(filepath.Join(temp, "svcbridge-*")))(t); len(left) > 0 {
		t.Errorf("these files are left: %v", left)
	}
}
