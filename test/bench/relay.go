package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/client-go/util/workqueue"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

const relayCommand = "relay"

// floor starts this program again, so that the floor is a process of its own, as the daemon is.
func (b *bench) floor(args ...string) *lab.Process {
	process := lab.Must(lab.StartProcess(lab.Command{Path: lab.Must(os.Executable())(b), Args: args}))(b)
	b.supervise(process)
	return process
}

// relay is the floor. It writes the objects that the mirror would, with as many
// workers and in protobuf, and then passes each changed slice on. It watches
// nothing at home, compares nothing, logs nothing and ends at the first error.
func relay(localConfig, remoteConfig string, names []string) error {
	local, err := protobufClient(localConfig)
	if err != nil {
		return err
	}
	var remotes sync.WaitGroup
	for _, name := range names {
		remote, err := protobufClient(remoteConfig)
		if err != nil {
			return err
		}
		remotes.Go(func() { exitOn(relayRemote(context.Background(), local, remote, name)) })
	}
	remotes.Wait()
	return nil
}

func protobufClient(kubeconfig string) (kubernetes.Interface, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	return kubernetes.NewForConfig(config)
}

func relayRemote(ctx context.Context, local, remote kubernetes.Interface, name string) error {
	services, err := remote.CoreV1().Services("").List(ctx, metav1.ListOptions{LabelSelector: meta.LabelExport})
	if err != nil {
		return err
	}
	sources, err := remote.DiscoveryV1().EndpointSlices("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	// The workload has one slice for each Service, of the same name.
	sourceOf, copyOf := map[string]*discoveryv1.EndpointSlice{}, map[string]*discoveryv1.EndpointSlice{}
	for i, slice := range sources.Items {
		sourceOf[slice.Name], copyOf[slice.Name] = &sources.Items[i], &discoveryv1.EndpointSlice{}
	}
	workqueue.ParallelizeUntil(ctx, workers, len(services.Items), func(n int) {
		source := &services.Items[n]
		svc, err := local.CoreV1().Services(source.Namespace).
			Create(ctx, relayedService(name, source), metav1.CreateOptions{})
		exitOn(err)
		slice, err := local.DiscoveryV1().EndpointSlices(svc.Namespace).
			Create(ctx, relayedSlice(svc, sourceOf[source.Name]), metav1.CreateOptions{})
		exitOn(err)
		slice.ManagedFields, slice.ResourceVersion = nil, ""
		*copyOf[source.Name] = *slice
	})

	changes, err := watchtools.NewRetryWatcherWithContext(ctx, sources.ResourceVersion,
		&cache.ListWatch{WatchFuncWithContext: remote.DiscoveryV1().EndpointSlices("").Watch})
	if err != nil {
		return err
	}
	var updaters sync.WaitGroup
	for range workers {
		updaters.Go(func() {
			for event := range changes.ResultChan() {
				source := event.Object.(*discoveryv1.EndpointSlice)
				slice := *copyOf[source.Name]
				slice.Endpoints = relayedEndpoints(source)
				_, err := local.DiscoveryV1().EndpointSlices(slice.Namespace).
					Update(ctx, &slice, metav1.UpdateOptions{})
				exitOn(err)
			}
		})
	}
	updaters.Wait()
	return fmt.Errorf("the watch on %s has ended", name)
}

func relayedService(remote string, source *corev1.Service) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: source.Namespace, Name: source.Name + "-" + remote,
			Labels: map[string]string{
				meta.LabelManagedBy: meta.ManagedBy, meta.LabelInstance: "default", meta.LabelController: "mirror",
				meta.LabelSource:   remote,
				meta.LabelMirrored: "true", meta.LabelMirrorPrefix: remote,
			},
			Annotations: map[string]string{
				meta.AnnotationOrigin:        remote + "/" + source.Namespace + "/" + source.Name,
				meta.Prefix + "owned-labels": meta.LabelMirrorPrefix + "," + meta.LabelMirrored,
			},
		},
		Spec: corev1.ServiceSpec{Ports: source.Spec.Ports, IPFamilies: source.Spec.IPFamilies},
	}
}

func relayedSlice(svc *corev1.Service, source *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	labels := maps.Clone(svc.Labels)
	delete(labels, meta.LabelMirrored)
	delete(labels, meta.LabelMirrorPrefix)
	labels[discoveryv1.LabelServiceName], labels[discoveryv1.LabelManagedBy] = svc.Name, meta.SliceManager
	return &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: svc.Namespace, Name: svc.Name + "-0123456789", Labels: labels,
			Annotations:     map[string]string{meta.AnnotationOrigin: svc.Annotations[meta.AnnotationOrigin]},
			OwnerReferences: []metav1.OwnerReference{meta.OwnerReference(svc)},
		},
		AddressType: source.AddressType, Ports: source.Ports, Endpoints: relayedEndpoints(source),
	}
}

func relayedEndpoints(source *discoveryv1.EndpointSlice) []discoveryv1.Endpoint {
	for i := range source.Endpoints {
		source.Endpoints[i].NodeName, source.Endpoints[i].TargetRef = nil, nil
	}
	return source.Endpoints
}
