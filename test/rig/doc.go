// Package rig tests the whole loop on a live system: shops of four services in Docker containers,
// under steady traffic, watched by real Prometheus and Alertmanager. See docs/rig.md.
package rig
