package kube

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

var serializer = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func encodedList(t *testing.T, items int) (*discoveryv1.EndpointSliceList, []byte) {
	t.Helper()
	list := &discoveryv1.EndpointSliceList{ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "next"}}
	list.SetGroupVersionKind(discoveryv1.SchemeGroupVersion.WithKind("EndpointSliceList"))
	for i := range items {
		list.Items = append(list.Items, discoveryv1.EndpointSlice{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("web-", i)},
			Endpoints:  []discoveryv1.Endpoint{{Addresses: []string{"10.0.0.1"}}},
		})
	}
	data, err := runtime.Encode(serializer, list)
	if err != nil {
		t.Fatal(err)
	}
	return list, data
}

func TestAListLosesOnlyItsItems(t *testing.T) {
	for _, count := range []int{0, 1, 500} {
		want, data := encodedList(t, count)
		var items []discoveryv1.EndpointSlice
		rest, err := withoutItems(bytes.NewReader(data), func(item []byte) error {
			items = append(items, discoveryv1.EndpointSlice{})
			return items[len(items)-1].Unmarshal(item)
		})
		var got discoveryv1.EndpointSliceList
		if err := errors.Join(err, runtime.DecodeInto(serializer, rest, &got)); err != nil || len(got.Items) > 0 {
			t.Fatalf("%d items: %d are left, and the error is %v", count, len(got.Items), err)
		}
		if diff := cmp.Diff(want.ListMeta, got.ListMeta) + cmp.Diff(want.Items, items); diff != "" {
			t.Errorf("%d items (-want +got):\n%s", count, diff)
		}
	}
}

func TestAListThatIsCutOffNeverLooksShorter(t *testing.T) {
	_, data := encodedList(t, 3)
	for length := range data {
		seen := 0
		rest, err := withoutItems(bytes.NewReader(data[:length]), func([]byte) error { seen++; return nil })
		if err == nil && seen < 3 {
			t.Errorf("the first %d of %d bytes pass for a list of %d items: %q", length, len(data), seen, rest)
		}
	}
}
