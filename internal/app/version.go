package app

import "runtime/debug"

// version is set by release builds, with -X.
var version string

// Version names this build: its release, or else what Go recorded of its source.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
