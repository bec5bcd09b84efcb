package base

import "strings"

// IsSpaceName reports whether a user's space may have that name.
func IsSpaceName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	return name != "" && len(name) <= MaxNameBytes && strings.Trim(name, allowed) == "" && name[0] != '_' && name[0] != '-'
}
