package runbook

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"
)

// Sealed returns p with its Hash set.
func (p Proposal) Sealed() Proposal {
	bound := p
	bound.Hash, bound.Reason = "", ""
	bound.ProposedAt, bound.ExpiresAt = p.ProposedAt.UTC(), p.ExpiresAt.UTC()
	text, _ := json.Marshal(bound) // Strings, integers and times always encode.
	sum := sha256.Sum256(text)
	p.Hash = hex.EncodeToString(sum[:16])
	return p
}

// SameAction reports whether two proposals would do exactly the same, whenever they were made.
func (p Proposal) SameAction(other Proposal) bool {
	return p.Runbook == other.Runbook && p.Service == other.Service && reflect.DeepEqual(p.Plan, other.Plan)
}
