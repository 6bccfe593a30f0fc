// Workload is the program in the pods of a lab.Fleet. It imports only the standard library, so
// that its image is small and quick to build.
//
//	workload pause                       holds a pod's namespaces
//	workload serve PORT TEXT             answers every request with the text
//	workload request URL TICK TIMEOUT    starts a request on each tick, and prints the outcomes
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

func main() {
	go func() {
		if err := run(os.Args[1:]); err != nil {
			log.Fatal(err)
		}
	}()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	<-ctx.Done()
}

func run(args []string) error {
	switch {
	case len(args) == 1 && args[0] == "pause":
		return nil
	case len(args) == 3 && args[0] == "serve":
		return http.ListenAndServe(":"+args[1], http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintln(w, args[2])
		}))
	case len(args) == 4 && args[0] == "request":
		tick, tickErr := time.ParseDuration(args[2])
		timeout, timeoutErr := time.ParseDuration(args[3])
		if err := errors.Join(tickErr, timeoutErr); err != nil {
			return err
		}
		return request(args[1], tick, timeout)
	}
	return fmt.Errorf("unknown arguments %q", args)
}

// An outcome is one line of the output, which the lab reads as a lab.PodRequest.
type outcome struct {
	Started time.Time
	Answer  string `json:",omitempty"`
	Failure string `json:",omitempty"`
}

// request never lets one request delay the next, so a hung one hides none. It prints them in the
// order of their start, so a reader that has seen one has seen all earlier ones.
func request(url string, tick, timeout time.Duration) error {
	// A kept connection would stay with one endpoint.
	client := &http.Client{Timeout: timeout, Transport: &http.Transport{DisableKeepAlives: true}}
	pending := make(chan chan outcome, 1<<16)
	go func() {
		for range time.Tick(tick) {
			done := make(chan outcome, 1)
			pending <- done
			go func() {
				result := outcome{Started: time.Now()}
				if answer, err := get(client, url); err != nil {
					result.Failure = err.Error()
				} else {
					result.Answer = answer
				}
				done <- result
			}()
		}
	}()
	output := json.NewEncoder(os.Stdout)
	for {
		done := <-pending
		if err := output.Encode(<-done); err != nil {
			return err
		}
	}
}

func get(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	body, err := io.ReadAll(response.Body)
	return strings.TrimSpace(string(body)), err
}
