package reason_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/reason"
)

func TestNoStatementBlamesAServiceThatWasRuledOut(t *testing.T) {
	const plain = "cart remains a suspect (slow dependency or network)."
	for statement, kept := range map[string]bool{
		"cart is affected, most likely through payment.":                          false,
		"cart is slow, though it may only be passing on the trouble of payment.":  false,
		"Payment's retries flood cart.":                                           false,
		"cart is slow, which hurts web and checkout, because payment retries it.": false,
		"cart is slow, which hurts web, payment and checkout.":                    true,
		"cart is affected, most likely through payment-db.":                       true,
	} {
		t.Run(statement, func(t *testing.T) {
			want := plain
			if kept {
				want = statement
			}
			stated := func(payment, cart float64) reason.Case {
				c := shop(payment, cart)
				for i, h := range c.Incident.Brief.Hypotheses {
					if h.Service == "cart" {
						c.Incident.Brief.Hypotheses[i].Statement = statement
					}
				}
				*c.Incident.Brief = brief.Rewrite(*c.Incident.Brief)
				return c
			}
			// Ruling out a suspect at zero moves no confidence.
			for _, payment := range []float64{0.2, 0} {
				reply, _ := setup(t, "", nil).ask(stated(payment, 0.7), incident.Question{Text: "rule out payment"})
				require.Equal(t, want, reply.Brief.Hypotheses[0].Statement)
				require.Contains(t, reply.Brief.Summary, want)

				next := *stated(0, 0.9).Incident.Brief
				next.Hypotheses = next.Hypotheses[:1]
				require.Equal(t, "Likely cause (90%): "+want, reason.KeepRulings(*reply.Brief, next).Summary)
			}
		})
	}
}
