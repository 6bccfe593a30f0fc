package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// A workspace is the temporary folder of one part of the lab, and the list of
// what to undo when that part stops.
type workspace struct {
	dir string

	mu   sync.Mutex
	undo []func()
}

func newWorkspace(name string) (*workspace, error) {
	dir, err := os.MkdirTemp("", "svcbridge-lab-"+name+"-")
	if err != nil {
		return nil, fmt.Errorf("make a folder for %s: %w", name, err)
	}
	w := &workspace{dir: dir}
	w.onClose(func() { _ = os.RemoveAll(dir) })
	return w, nil
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w *workspace) write(files map[string][]byte) error {
	for name, data := range files {
		if err := os.WriteFile(w.path(name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (w *workspace) reserve(ports ...**Port) error {
	for _, target := range ports {
		port, err := ReservePort()
		if err != nil {
			return err
		}
		w.onClose(port.Release)
		*target = port
	}
	return nil
}

// start runs a program until the workspace closes.
func (w *workspace) start(command Command) (*Process, error) {
	process, err := StartProcess(command)
	if err != nil {
		return nil, err
	}
	w.onClose(process.Stop)
	return process, nil
}

func (w *workspace) onClose(undo func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.undo = append(w.undo, undo)
}

func (w *workspace) close() {
	w.mu.Lock()
	undo := w.undo
	w.undo = nil
	w.mu.Unlock()
	for _, step := range slices.Backward(undo) {
		step()
	}
}
