// Registrant stands for somebody else's program. A test builds it as a module of its own.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/svcbridge/svcbridge/registry"
)

func main() {
	if err := run(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func run(kubeconfig, namespace, id string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	client, err := registry.New(config, namespace)
	if err != nil {
		return err
	}
	instance := registry.Instance{Name: "web", ID: id, Address: "192.0.2.1", Port: 80}
	registration, err := client.Register(ctx, instance, registry.TTL(4*time.Second))
	if err != nil {
		return err
	}
	<-ctx.Done()
	return registration.DeRegister()
}
