package refusal

// BadConfig is node.Start's error for settings that could work on no host, which a command line
// reports as wrong usage.
type BadConfig struct{ Cause error }

func (e BadConfig) Error() string { return e.Cause.Error() }

func (e BadConfig) Unwrap() error { return e.Cause }
