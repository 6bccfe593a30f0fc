package lab

import (
	"context"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/svcbridge/svcbridge/test/lab/programs"
)

// WorkloadImage is on every node of a [Fleet], with the program in the folder workload.
const WorkloadImage = "lab.invalid/workload:1"

// AddWorkload adds the program in the folder workload to an image, as /bin/workload.
func (f *Fleet) AddWorkload(ctx context.Context, image *Image) error {
	root, err := programs.RepoRoot()
	if err != nil {
		return err
	}
	binary := f.space.path("workload")
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./test/lab/workload"}
	if _, err := (Command{Path: "go", Args: args, Env: []string{"CGO_ENABLED=0"}, Dir: root}).Output(ctx); err != nil {
		return err
	}
	return image.AddProgram(ctx, "/bin/workload", binary)
}

func (f *Fleet) loadWorkload(ctx context.Context) error {
	// The default command makes it the image of the pods' sandboxes too.
	image := &Image{Name: WorkloadImage, Command: []string{"/bin/workload", "pause"}}
	if err := f.AddWorkload(ctx, image); err != nil {
		return err
	}
	return f.LoadImage(ctx, image)
}

// Serve makes a [Service] with one pod, which answers each request with the cluster's name. It
// makes the namespace if need be, and returns when the pod is ready.
func (c *FleetCluster) Serve(ctx context.Context, namespace, name string, edits ...ServiceEdit) error {
	err := c.runPod(ctx, namespace, name, serverContainer(c.Name))
	if err != nil {
		return err
	}
	service := Service(namespace, name, append([]ServiceEdit{WithSelector("app", name)}, edits...)...)
	_, err = c.Client.CoreV1().Services(namespace).Create(ctx, service, metav1.CreateOptions{})
	return err
}

// Deploy makes a Deployment whose pods have the label app=name, and answer each request with their own
// address. It makes the namespace if need be, and returns when all pods are ready.
func (c *FleetCluster) Deploy(ctx context.Context, namespace, name string, replicas int32) error {
	if err := c.CreateNamespace(ctx, namespace); err != nil {
		return err
	}
	container, labels := serverContainer("$(POD_IP)"), map[string]string{"app": name}
	container.Name, container.Image = "workload", WorkloadImage
	container.Env = []corev1.EnvVar{{
		Name:      "POD_IP",
		ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}},
	}}
	_, err := c.Client.AppsV1().Deployments(namespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
			},
		},
	}, metav1.CreateOptions{})
	if err == nil {
		_, err = c.Kubectl(ctx, "rollout", "status", "--namespace="+namespace, "deployment/"+name,
			"--timeout="+startTimeout.String())
	}
	if err != nil {
		return fmt.Errorf("deploy %s/%s: %w", namespace, name, err)
	}
	return nil
}

func serverContainer(answer string) corev1.Container {
	return corev1.Container{
		Command: []string{"workload", "serve", strconv.Itoa(TargetPort), answer},
		ReadinessProbe: &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(TargetPort)}},
			PeriodSeconds: 2, TimeoutSeconds: 5,
		},
	}
}

// runPod runs a container of the [WorkloadImage] in a pod with the label app=name, and waits until it is ready.
func (c *FleetCluster) runPod(ctx context.Context, namespace, name string, container corev1.Container) error {
	if err := c.CreateNamespace(ctx, namespace); err != nil {
		return err
	}
	container.Name, container.Image = "workload", WorkloadImage
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
	}
	// A new namespace refuses pods until it has its default ServiceAccount.
	err := pollPatiently(ctx, func() error {
		_, err := c.Client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
	if err == nil {
		_, err = c.Kubectl(ctx, "wait", "--namespace="+namespace, "pod/"+name, "--for=condition=Ready",
			"--timeout="+Patience.String())
	}
	if err != nil {
		return fmt.Errorf("run the pod %s/%s: %w", namespace, name, err)
	}
	return nil
}
