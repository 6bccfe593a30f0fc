package registry_test

import (
	"context"
	"fmt"
	"log"

	"github.com/svcbridge/svcbridge/registry"
)

// In the examples, config is a *rest.Config, as from rest.InClusterConfig or clientcmd.

func Example() {
	ctx := context.Background()
	client, err := registry.New(config, registry.DefaultNamespace)
	if err != nil {
		log.Fatal(err)
	}

	registration, err := client.Register(ctx, registry.Instance{
		Name: "billing", Address: "2001:db8::7", Port: 8443, Tags: []string{"zone=a"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(client.GetEndpointAddress(ctx, "billing", []string{"zone=a"}))

	if err := registration.DeRegister(); err != nil {
		log.Fatal(err)
	}
	_, err = client.GetEndpointAddress(ctx, "billing", nil)
	fmt.Println(err)
	// Output:
	// [2001:db8::7]:8443 <nil>
	// no live instance of "billing" in namespace discovery
}

func ExampleClient_Watch() {
	ctx := context.Background()
	client, err := registry.New(config, registry.DefaultNamespace)
	if err != nil {
		log.Fatal(err)
	}
	watcher, err := client.Watch(ctx, "search", nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println((<-watcher.Results()).Instances)

	registration, err := client.Register(ctx, registry.Instance{Name: "search", Address: "192.0.2.7", Port: 9200})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println((<-watcher.Results()).Instances)

	if err := registration.DeRegister(); err != nil {
		log.Fatal(err)
	}
	fmt.Println((<-watcher.Results()).Instances)
	watcher.StopWatch()
	// Output:
	// []
	// [{search 192.0.2.7-9200 192.0.2.7 9200 []}]
	// []
}

func ExampleExclusive() {
	client, err := registry.New(config, registry.DefaultNamespace)
	if err != nil {
		log.Fatal(err)
	}
	// This waits for as long as another instance holds the Lease.
	instance := registry.Instance{Name: "scheduler", Address: "192.0.2.8", Port: 7000}
	registration, err := client.Register(context.Background(), instance, registry.Exclusive())
	if err != nil {
		log.Fatal(err)
	}

	for _, job := range []string{"backup", "report"} {
		// Longer work selects on registration.Lost() instead.
		if err := registration.Err(); err != nil {
			fmt.Println("stopping:", err)
			break
		}
		fmt.Println("running", job)
	}
	if err := registration.DeRegister(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// running backup
	// running report
}
