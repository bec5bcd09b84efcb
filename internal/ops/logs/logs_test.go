package logs

import (
	"fmt"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardd/shardd/internal/base"
)

// destination is a log that can be blocked, slowed or broken.
type destination struct {
	// blocked holds every write up until it is closed, unless it is nil.
	blocked chan struct{}
	delay   time.Duration
	failure error
	text    strings.Builder
}

func (d *destination) Write(p []byte) (int, error) {
	if d.blocked != nil {
		<-d.blocked
	}
	time.Sleep(d.delay)
	if d.failure != nil {
		return 0, d.failure
	}
	return d.text.Write(p)
}

func (d *destination) logger() *slog.Logger { return slog.New(slog.NewTextHandler(d, nil)) }

func (d *destination) mustHave(t *testing.T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(d.text.String(), part) {
			t.Errorf("the log lacks %q:\n%.500s", part, d.text.String())
		}
	}
}

func TestHealthyLogHasALineWhenItsCallReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := new(destination)
		logger, queue := Detach(d.logger())
		defer queue.Close()
		logger.With("peer", "n2").Error("about to crash")
		d.mustHave(t, `"about to crash" peer=n2`)
	})
}

func TestBlockedLogKeepsTheLastLinesAndCountsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &destination{blocked: make(chan struct{})}
		logger, queue := Detach(d.logger())
		const excess = 7
		began := time.Now()
		for range 1 + maxQueuedLines + excess - 1 {
			logger.Info("chatter")
		}
		logger.Error("last words")
		if waited := time.Since(began); waited > maxWait {
			t.Errorf("logging took %v", waited)
		}
		close(d.blocked)
		queue.Close()
		d.mustHave(t, fmt.Sprintf("lines=%d\n", excess), "last words")
	})
}

func TestSlowLogCostsItsCallersLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &destination{delay: maxWait / 2}
		logger, queue := Detach(d.logger())
		began := time.Now()
		for i := range 50 {
			logger.Info("chatter", "i", i)
		}
		if waited := time.Since(began); waited > maxWait {
			t.Errorf("logging took %v", waited)
		}
		queue.Close()
		d.mustHave(t, "i=49")
	})
}

func TestLinesThatFailedAreReportedOnceTheLogWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &destination{failure: syscall.ENOSPC}
		logger, queue := Detach(d.logger())
		defer queue.Close()
		logger.Info("one")
		logger.Info("two")
		d.failure = nil
		logger.Info("three")
		d.mustHave(t, "lines=2\n", "three")
		if queue.Dropped() != 2 {
			t.Errorf("%d lines were counted", queue.Dropped())
		}
	})
}

func TestCloseGivesUpOnABlockedLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &destination{blocked: make(chan struct{})}
		logger, queue := Detach(d.logger())
		logger.Info("first")
		logger.Info("second")
		queue.Close()
		close(d.blocked)
		synctest.Wait()
		if strings.Contains(d.text.String(), "second") {
			t.Error("a write was begun after Close had returned")
		}
	})
}

func TestPrivateTextIsShownOnlyWhenAskedFor(t *testing.T) {
	attrs := []any{
		"key", base.Private("secret1"),
		"why", base.PrivateQuotes(fmt.Sprintf("at %q or %q, then \"secret4", "secret2", `a"secret3\`)),
	}
	hidden, shown := new(destination), new(destination)
	hidden.logger().Info("event", attrs...)
	hidden.mustHave(t, `key=[withheld] why="at [withheld] or [withheld], then [withheld]"`)
	ShowPrivate(shown.logger()).With("node", "n1").Info("event", attrs...)
	shown.mustHave(t, "secret1", "secret2", "secret3", "secret4")
}

func TestNamesAreNotWithheld(t *testing.T) {
	d := new(destination)
	d.logger().Info("event", "plan", base.PrivateQuotes(fmt.Sprintf("split space %q of machine %q at key %q, not %q, in space \"open",
		"bank", "ledger", "bank", `space "secret"`)))
	d.mustHave(t, `plan="split space \"bank\" of machine \"ledger\" at key [withheld], not [withheld], in space [withheld]"`)
}
