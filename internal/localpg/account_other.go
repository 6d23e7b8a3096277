//go:build !linux

package localpg

// accountsForRoot is empty: only Linux lets a user other than root into
// root's private folders without opening them to others.
func accountsForRoot(owner) []account { return nil }
