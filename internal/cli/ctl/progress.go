package ctl

import (
	"os"
	"sync/atomic"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/shardd/shardd/internal/cli"
)

const barWidth = 20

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
