package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/manifests"
)

const tokenPoll = 100 * time.Millisecond

// account holds the objects that a remote needs, in the order in which they are created.
type account struct {
	objects []*unstructured.Unstructured
	// token is the Secret among them that Kubernetes fills in.
	token cache.ObjectName
}

func loadAccount() (account, error) {
	var a account
	files, err := fs.Glob(manifests.Remote, "remote/*.yaml")
	if err != nil {
		return a, err
	}
	for _, file := range files {
		data, err := manifests.Remote.ReadFile(file)
		for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); err == nil; {
			obj := &unstructured.Unstructured{}
			if err = decoder.Decode(obj); err == nil {
				a.objects = append(a.objects, obj)
			}
			if obj.GetKind() == "Secret" {
				a.token = cache.MetaObjectToName(obj)
			}
		}
		if !errors.Is(err, io.EOF) {
			return a, fmt.Errorf("read the embedded %s: %w", file, err)
		}
	}
	return a, nil
}

// makeAccount applies the account, and returns its Secret once that has a token.
func makeAccount(ctx context.Context, client *kube.Client, timeout time.Duration) (token *corev1.Secret, err error) {
	a, err := loadAccount()
	if err != nil {
		return nil, err
	}
	objects, err := dynamic.NewForConfigAndClient(client.Config, client.HTTP)
	if err != nil {
		return nil, err
	}
	for _, obj := range a.objects {
		if err := apply(ctx, objects, obj); err != nil {
			return nil, fmt.Errorf("--from-context: apply %s %s: %w; %s", obj.GetKind(), obj.GetName(), err,
				kube.Cure(err, "log in as an administrator, or have one apply the output of --dry-run"))
		}
	}
	err = wait.PollUntilContextTimeout(ctx, tokenPoll, timeout, true, func(context.Context) (bool, error) {
		token, err = client.CoreV1().Secrets(a.token.Namespace).Get(ctx, a.token.Name, metav1.GetOptions{})
		return err == nil && len(token.Data[corev1.ServiceAccountTokenKey]) > 0, err
	})
	if err != nil {
		return nil, fmt.Errorf("--from-context: wait for a token in the Secret %s: %w; make sure that the cluster's controller manager runs, and try again", a.token, err)
	}
	return token, nil
}

func apply(ctx context.Context, client dynamic.Interface, obj *unstructured.Unstructured) error {
	resource, _ := apimeta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	objects := client.Resource(resource).Namespace(obj.GetNamespace())
	if obj.GetKind() != "Namespace" {
		_, err := objects.Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "svcbridge-link", Force: true})
		return err
	}
	// An existing namespace is not changed, so it keeps its Pod Security level.
	if _, err := objects.Create(ctx, obj, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
