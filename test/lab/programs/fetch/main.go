// Fetch prints the path of each named program, and installs the missing ones.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/svcbridge/svcbridge/test/lab/programs"
)

func main() {
	code := 0
	for _, name := range os.Args[1:] {
		path, err := programs.Find(context.Background(), name)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
			continue
		}
		fmt.Println(path)
	}
	os.Exit(code)
}
