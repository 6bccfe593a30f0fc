package lab

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// A Browser is one tab of a headless Chromium, driven through the DevTools protocol on a pipe.
// It resolves no host name, so it reaches only 127.0.0.1.
type Browser struct {
	t        TB
	commands *os.File
	answers  *os.File
	reader   *bufio.Reader
	session  string
	lastID   int
	loaded   bool
	// Requests are the URLs that pages have asked for.
	Requests []string
}

// NewBrowser starts a browser that ends with the test.
func NewBrowser(t TB) *Browser {
	t.Helper()
	program, profile := NeedProgram(t, "chromium"), Must(os.MkdirTemp("", "svcbridge-browser-"))(t)
	cmd := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--disable-gpu",
		"--disable-dev-shm-usage",
		"--no-first-run", "--no-proxy-server", "--disable-background-networking", "--disable-component-update",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // Chromium refuses to start as root without it.
	}
	b := &Browser{t: t}
	theirCommands, commands, err := os.Pipe()
	Check(t, err)
	answers, theirAnswers, err := os.Pipe()
	Check(t, err)
	b.commands, b.answers, b.reader = commands, answers, bufio.NewReader(answers)
	cmd.ExtraFiles = []*os.File{theirCommands, theirAnswers}
	Check(t, errors.Join(cmd.Start(), theirCommands.Close(), theirAnswers.Close()))
	t.Cleanup(func() {
		// Chromium ends when its pipe does.
		defer time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() }).Stop()
		_, _, _, _ = commands.Close(), cmd.Wait(), answers.Close(), os.RemoveAll(profile)
	})

	var tab struct{ TargetID, SessionID string }
	b.Call("Target.createTarget", map[string]any{"url": "about:blank"}, &tab)
	b.Call("Target.attachToTarget", map[string]any{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.Call("Page.enable", nil, nil)
	b.Call("Network.enable", nil, nil)
	return b
}

type devToolsMessage struct {
	ID        int             `json:"id"`
	SessionID string          `json:"sessionId,omitempty"`
	Method    string          `json:"method"`
	Params    map[string]any  `json:"params,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Error     json.RawMessage `json:"error,omitempty"`
}

// Call sends a command of the protocol, and decodes its result unless that is nil.
func (b *Browser) Call(method string, params map[string]any, result any) {
	b.t.Helper()
	b.lastID++
	Must(
		b.commands.Write(
			append(
				Must(json.Marshal(devToolsMessage{ID: b.lastID, SessionID: b.session, Method: method, Params: params}))(
					b.t), 0)))(b.t)
	answer := b.read()
	for answer.ID != b.lastID {
		answer = b.read()
	}
	if answer.Error != nil {
		b.t.Fatalf("%s: %s", method, answer.Error)
	}
	if result != nil {
		Check(b.t, json.Unmarshal(answer.Result, result))
	}
}

func (b *Browser) read() (message devToolsMessage) {
	b.t.Helper()
	Check(b.t, b.answers.SetReadDeadline(time.Now().Add(Patience)))
	data := Must(b.reader.ReadBytes(0))(b.t)
	Check(b.t, json.Unmarshal(data[:len(data)-1], &message))
	b.loaded = b.loaded || message.Method == "Page.loadEventFired"
	if request, ok := message.Params["request"].(map[string]any); ok {
		b.Requests = append(b.Requests, fmt.Sprint(request["url"]))
	}
	return message
}

// Follow runs a script that leads to another page, and waits until that has loaded.
func (b *Browser) Follow(script string) {
	b.t.Helper()
	b.Eval("0") // This takes the events of earlier pages out of the pipe.
	b.loaded = false
	for b.Eval(script); !b.loaded; {
		b.read()
	}
}

// Eval returns the value of a JavaScript expression in the page, as text.
func (b *Browser) Eval(expression string) string {
	b.t.Helper()
	var answer struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	b.Call("Runtime.evaluate", map[string]any{"expression": expression, "returnByValue": true}, &answer)
	if answer.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, answer.ExceptionDetails)
	}
	return fmt.Sprint(answer.Result.Value)
}
