// Package faults breaks the real binary from outside, and counts its effects where they arrive.
package faults
