// Package modules holds the built-in HCL modules, which a configuration calls
// with source = "builtin/<name>". Each folder's README describes its variables.
package modules

import "embed"

// Files holds one folder for each module.
//
//go:embed */*.hcl
var Files embed.FS

// Names lists the modules, sorted.
func Names() []string {
	entries, _ := Files.ReadDir(".") // the root of an embed.FS is always there
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}
