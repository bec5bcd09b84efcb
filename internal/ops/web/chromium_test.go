//go:build browser

package web_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// object is a JSON object of the DevTools protocol.
type object = map[string]any

// browser drives one tab of a headless Chromium, by the DevTools protocol on a pair of pipes.
type browser struct {
	t       *testing.T
	in      *os.File
	out     *bufio.Reader
	session string
	lastID  int
}

// browse opens url. The test fails if the page throws, breaks its content policy, or sends anything but GET.
func browse(t *testing.T, url string) *browser {
	theirIn, in, err := os.Pipe()
	must(in, err)(t)
	out, theirOut, err := os.Pipe()
	must(out, err)(t)
	// Its sandbox cannot start as root or in most containers, and it can reach only loopback.
	chromium := exec.Command(cmp.Or(os.Getenv("CHROMIUM"), "chromium"), "--headless", "--remote-debugging-pipe",
		"--no-sandbox", "--no-zygote", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars", "--user-data-dir="+t.TempDir(),
		"--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	var log strings.Builder
	// Wait returns only when every process that shares the log has gone.
	chromium.ExtraFiles, chromium.Stderr, chromium.WaitDelay = []*os.File{theirIn, theirOut}, &log, patience
	if err := chromium.Start(); err != nil {
		t.Fatalf("%v: install Chromium, or name it in CHROMIUM", err)
	}
	theirIn.Close()
	theirOut.Close()
	t.Cleanup(func() {
		_ = chromium.Process.Kill()
		_ = chromium.Wait()
		in.Close()
		out.Close()
		if t.Failed() {
			t.Logf("Chromium said: %.1000s", &log)
		}
	})
	must(out, out.SetReadDeadline(time.Now().Add(patience)))(t)

	b := &browser{t: t, in: in, out: bufio.NewReader(out)}
	target := b.send("Target.createTarget", object{"url": "about:blank"}).TargetID
	b.session = b.send("Target.attachToTarget", object{"targetId": target, "flatten": true}).SessionID
	b.send("Runtime.enable", object{})
	b.send("Log.enable", object{})
	b.send("Network.enable", object{})
	b.send("Emulation.setDeviceMetricsOverride", object{"width": 1280, "height": 860, "deviceScaleFactor": 1, "mobile": false})
	b.send("Page.navigate", object{"url": url})
	return b
}

// result has the fields that are wanted of any reply.
type result struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value json.RawMessage }
}

func (b *browser) send(method string, params object) result {
	b.t.Helper()
	b.lastID++
	request := object{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	must(b.in.Write(append(must(json.Marshal(request))(b.t), 0)))(b.t)
	for {
		line, err := b.out.ReadBytes(0)
		if err != nil {
			b.t.Fatalf("%s %v: %v", method, params, err)
		}
		var message struct {
			ID     int
			Method string
			Params struct {
				Entry   struct{ Source string }
				Request struct{ Method string }
			}
			Result result
			Error  json.RawMessage
		}
		must(line, json.Unmarshal(line[:len(line)-1], &message))(b.t)
		switch {
		case message.Error != nil, message.Method == "Runtime.exceptionThrown", message.Params.Entry.Source == "security",
			cmp.Or(message.Params.Request.Method, "GET") != "GET":
			b.t.Fatalf("%s", line)
		case message.ID == b.lastID:
			return message.Result
		}
	}
}

// eval returns the value of a script, as JSON.
func (b *browser) eval(script string) string {
	b.t.Helper()
	return string(b.send("Runtime.evaluate", object{"expression": script, "returnByValue": true}).Result.Value)
}

func (b *browser) await(condition string) {
	b.t.Helper()
	for b.eval(condition) != "true" {
		time.Sleep(50 * time.Millisecond)
	}
}

// awaitText waits until an element shows each of the texts.
func (b *browser) awaitText(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await("document.querySelector('" + selector + "')?.innerText.includes(" + string(must(json.Marshal(text))(b.t)) + ")")
	}
}

// click moves the mouse to just inside an element's top left corner, and clicks.
func (b *browser) click(selector string) {
	b.t.Helper()
	var box struct{ X, Y float64 }
	must(b, json.Unmarshal([]byte(b.eval("document.querySelector('"+selector+"').getBoundingClientRect().toJSON()")), &box))(b.t)
	for _, event := range []string{"mouseMoved", "mousePressed", "mouseReleased"} {
		b.send("Input.dispatchMouseEvent", object{"type": event, "x": box.X + 1, "y": box.Y + 1, "button": "left", "clickCount": 1})
	}
}

// photograph saves the page in the directory that SCREENSHOTS names, if it names one.
func (b *browser) photograph(name string) {
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		clip := object{"x": 0, "y": 0, "width": 1280, "height": json.RawMessage(b.eval("document.documentElement.scrollHeight")), "scale": 1}
		picture := b.send("Page.captureScreenshot", object{"clip": clip, "captureBeyondViewport": true})
		must(b, os.WriteFile(filepath.Join(dir, name+".png"), picture.Data, 0o644))(b.t)
	}
}
