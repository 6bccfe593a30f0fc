package upgrade

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/svcbridge/svcbridge/test/lab"
)

// This file reads and edits east's objects on the hub as text, without the daemon's own code for them.

const heartbeatAnnotation = "svcbridge.io/heartbeat"

func textOf(record *corev1.PodTemplate) *string { return &record.Template.Spec.Containers[0].Args[0] }

func (w *world) record(name string) (*corev1.PodTemplate, error) {
	return w.west.Client.CoreV1().PodTemplates(eastRecords).Get(w.t.Context(), name, metav1.GetOptions{})
}

func (w *world) recordContains(name, text string) func() error {
	return func() error {
		record, err := w.record(name)
		if err == nil && !strings.Contains(*textOf(record), text) {
			return fmt.Errorf("the record %s lacks %s: %s", name, text, *textOf(record))
		}
		return err
	}
}

// setRecord returns the text that the record had.
func (w *world) setRecord(name, text string) (before string) {
	record := lab.Must(w.record(name))(w.t)
	before, *textOf(record) = *textOf(record), text
	lab.Must(w.west.Client.CoreV1().PodTemplates(eastRecords).
		Update(w.t.Context(), record, metav1.UpdateOptions{}))(w.t)
	return before
}

func (w *world) heartbeat() (string, error) {
	lease, err := w.west.Client.CoordinationV1().Leases(hubNamespace).Get(w.t.Context(), "east", metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return lease.Annotations[heartbeatAnnotation], nil
}

func (w *world) setHeartbeat(text string) {
	w.west.Kubectl("-n", hubNamespace, "annotate", "--overwrite", "lease/east", heartbeatAnnotation+"="+text)
}

// heartbeatNamesMark is the condition that east's records are complete.
func (w *world) heartbeatNamesMark() error {
	text, err := w.heartbeat()
	if err != nil {
		return err
	}
	var heartbeat struct{ Mark string }
	if err := json.Unmarshal([]byte(text), &heartbeat); err != nil || heartbeat.Mark == "" {
		return errors.Join(fmt.Errorf("the heartbeat %q names no mark", text), err)
	}
	return w.recordContains("mark", heartbeat.Mark)()
}

// renewLease does what the recorded publisher would go on to do, and leaves its heartbeat as it is.
func (w *world) renewLease() (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
			_, err := w.west.Client.CoordinationV1().Leases(hubNamespace).
				Patch(ctx, "east", types.MergePatchType, patch, metav1.PatchOptions{})
			if err != nil && ctx.Err() == nil {
				w.t.Errorf("renew east's Lease: %v", err)
			}
		}, 200*time.Millisecond)
	})
	return func() {
		cancel()
		running.Wait()
	}
}

var creationTime = regexp.MustCompile(`"creationTimestamp":"[^"]+"`)

// matchCreationTimes gives each record the creation time of its source. An API server assigns that anew
// when it gets a fixture, and in a real upgrade it stays.
func (w *world) matchCreationTimes() {
	t := w.t
	fields := map[string]string{
		"Service": "service", "ServiceExport": "export", "EndpointSlice": "slice", "Node": "node",
	}
	created := map[string]metav1.Time{}
	for _, source := range w.get(w.east, "--all-namespaces", "services,serviceexports,endpointslices,nodes") {
		created[fields[source.GetKind()]+"/"+source.GetNamespace()+"/"+source.GetName()] = source.GetCreationTimestamp()
	}
	records := lab.Must(w.west.Client.CoreV1().PodTemplates(eastRecords).List(t.Context(), metav1.ListOptions{}))(t)
	for _, record := range records.Items {
		text := *textOf(&record)
		if !creationTime.MatchString(text) {
			continue
		}
		var content map[string]any
		lab.Check(t, json.Unmarshal([]byte(text), &content))
		field, _, _ := strings.Cut(record.Name, ".")
		source := unstructured.Unstructured{Object: content[field].(map[string]any)}
		at := created[field+"/"+source.GetNamespace()+"/"+source.GetName()].UTC().Format(time.RFC3339)
		w.setRecord(record.Name, creationTime.ReplaceAllString(text, `"creationTimestamp":"`+at+`"`))
	}
}
