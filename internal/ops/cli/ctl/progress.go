package ctl

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/cli"
)

const (
	barWidth       = 20
	sampleInterval = 200 * time.Millisecond
)

// progress is a bar on standard error. It is nil, and does nothing, where that is no terminal.
type progress struct {
	container *mpb.Progress
	bar       *mpb.Bar
	caption   atomic.Pointer[string]
}

func (o output) startProgress(title string) *progress {
	if file, ok := o.stderr.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	p := &progress{container: mpb.New(mpb.WithOutput(o.stderr))}
	p.caption.Store(new(""))
	// A bar that starts with no total never completes by itself, so stop can always remove it.
	p.bar = p.container.AddBar(0,
		mpb.BarWidth(barWidth),
		mpb.PrependDecorators(decor.Name(cli.Escape(title))),
		mpb.AppendDecorators(
			decor.Elapsed(decor.ET_STYLE_GO),
			decor.Any(func(decor.Statistics) string { return *p.caption.Load() }),
		))
	return p
}

func (p *progress) set(done, total int64, caption string) {
	if p != nil {
		p.caption.Store(new("  " + cli.Escape(caption)))
		p.bar.SetTotal(total, false)
		p.bar.SetCurrent(done)
	}
}

// stop erases the bar.
func (p *progress) stop() {
	if p != nil {
		p.bar.Abort(true)
		p.container.Wait()
	}
}

func (p *progress) follow(at client.Progress) { p.set(int64(at.Done), int64(at.Total), at.Step) }

// sampleProgress shows what sample returns as a progress bar, until the returned function is called.
func (o output) sampleProgress(title string, sample func() (done, total int64, caption string)) (stop func()) {
	bar := o.startProgress(title)
	if bar == nil {
		return func() {}
	}
	var sampler sync.WaitGroup
	stopped := make(chan struct{})
	sampler.Go(func() {
		for {
			bar.set(sample())
			select {
			case <-time.After(sampleInterval):
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		sampler.Wait()
		bar.stop()
	}
}
