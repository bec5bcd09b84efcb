// Package words writes counts, sizes and users' text in the same way in all of the controller's messages.
package words
