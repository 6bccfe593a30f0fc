package informers

import (
	"context"
	"reflect"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/svcbridge/svcbridge/kube"
)

const pageSize = 500

type listFunc func(context.Context, metav1.ListOptions) (runtime.Object, error)

func listWithTimeout[List runtime.Object](list func(context.Context, metav1.ListOptions) (List, error)) listFunc {
	return func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
		defer cancel()
		return list(ctx, opts)
	}
}

// scan visits every object of one consistent list, and returns its version. If
// a continue token expires, it calls restart and lists again without pages.
func (lw *listWatcher[T]) scan(ctx context.Context, restart func(), visit func(T) error) (version string, _ error) {
	opts := lw.narrow(metav1.ListOptions{Limit: pageSize})
	for {
		position, err := visitPage(ctx, lw.list, opts, visit)
		if isExpired(err) && opts.Continue != "" && opts.Limit > 0 {
			restart()
			opts.Continue, opts.Limit = "", 0
			continue
		}
		if err != nil {
			return "", err
		}
		opts.Continue = position.GetContinue()
		if opts.Continue == "" {
			return position.GetResourceVersion(), nil
		}
	}
}

// visitPage makes one list request, and visits its objects until visit fails.
func visitPage[T kube.Object](
	ctx context.Context, list listFunc, opts metav1.ListOptions, visit func(T) error,
) (metav1.ListInterface, error) {
	var refusal error
	page, err := list(kube.WithListItems(ctx, func(item []byte) error {
		obj := newObject[T]()
		// Only a type that has this method is ever asked for in protobuf.
		if err := runtime.Object(obj).(interface{ Unmarshal([]byte) error }).Unmarshal(item); err != nil {
			return err
		}
		refusal = visit(obj)
		return refusal
	}), opts)
	if refusal != nil { // client-go's error for it would advise a retry.
		return nil, refusal
	}
	if err != nil {
		return nil, err
	}
	// A page in JSON still has its items. Each is copied out, or one cached object would keep
	// them all in memory.
	return page.(metav1.ListInterface), apimeta.EachListItemWithAlloc(page,
		func(item runtime.Object) error { return visit(item.(T)) })
}

func newObject[T kube.Object]() T { return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T) }
