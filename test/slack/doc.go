// Package slack works incidents through the real binary, a real Prometheus and a stand-in for Slack.
package slack
