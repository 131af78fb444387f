// Command agent99 is an on-call agent: it turns alerts into incidents, finds the likely cause and
// runs the fix that a person approves.
package main

import (
	"os"

	"github.com/agent99/agent99/internal/cli"
)

func main() { os.Exit(cli.Main()) }
