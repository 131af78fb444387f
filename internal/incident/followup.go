package incident

import (
	"time"

	"github.com/agent99/agent99/internal/brief"
)

// AskKind is what a follow-up asks for. All but FreeForm work with no model.
type AskKind string

// The kinds of follow-up.
const (
	FreeForm     AskKind = "question"
	ShowEvidence AskKind = "evidence" // the evidence on hypothesis Number
	RunCheck     AskKind = "check"    // run the check of open question Number
	RuleOut      AskKind = "rule_out" // rule out hypothesis Number, for the reason in Text
)

// Question is a follow-up on an incident. It can never approve or run anything.
type Question struct {
	// Kind is read from Text when empty: "evidence 2", "check 1", "rule out payment: it was idle".
	Kind AskKind `json:"kind,omitempty"`
	// Number counts from 1, as the brief is shown.
	Number int    `json:"number,omitempty"`
	Text   string `json:"text,omitempty"`
	By     Actor  `json:"by"`
	// Key makes a question that is delivered twice count once. It may be empty.
	Key string `json:"key,omitempty"`
	// ReadOnly is set for a person who may ask but not decide: their questions leave the brief as it is.
	ReadOnly bool `json:"read_only,omitempty"`
}

// Exchange is a question with its answer.
type Exchange struct {
	Question Question      `json:"question"`
	At       time.Time     `json:"at"`
	Answer   string        `json:"answer"`
	Shifts   []brief.Shift `json:"shifts,omitempty"`
	Tokens   int           `json:"tokens,omitempty"`
}
