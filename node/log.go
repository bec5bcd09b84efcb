package node

import (
	"cmp"
	"log/slog"
	"strings"

	"github.com/shardd/shardd/internal/ops/logs"
)

// detachLog returns c with a Logger that never holds the node up, and the queue behind it.
func (c Config) detachLog() (Config, *logs.Queue) {
	logger, queue := logs.Detach(cmp.Or(c.Logger, slog.Default()), slog.String("node", strings.TrimSpace(c.Name)))
	if c.LogUserData {
		logger = logs.ShowPrivate(logger)
	}
	c.Logger = logger
	return c, queue
}
