// Package console tests the web console: over HTTP, and with the real tag in Chromium.
package console
