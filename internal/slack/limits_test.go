package slack

import (
	"net/url"
	"strings"
	"testing"

	slackapi "github.com/slack-go/slack"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/notify/notifytest"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/slack/slacktest"
)

const evidenceHost = "https://signoz.example/"

func awkwardPieces() []string {
	return []string{
		"<!channel>", "<!here|here>", "@everyone", "<@U0BOSS>", "<!subteam^S0ALL>", "<#C0GENERAL>", "&lt;!channel&gt;", "&#60;!here&#62;",
		"https://evil.example/x", "<https://evil.example|click>", "[click](https://evil.example)", "![i](https://evil.example)",
		"<https://evil.example>", "[View](" + evidenceHost + ")", `\<!channel\>`, "<", ">", "&", `"`, `\`, "|", "```", "`", "*", "# ", "- ",
		"\n", "\n\n", " ", "\x00", "\xff", "\u202e", "\u2028", "😀", "語", "word ", "| a | b |\n|---|---|\n| <!here> | x |\n",
	}
}

// awkward is text from outside: empty, short, or far over any limit.
func awkward() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(awkwardPieces()), 0, 5).Draw(t, "pieces"), "")
		return strings.Repeat(text, rapid.SampledFrom([]int{1, 1, 40, 250}).Draw(t, "times"))
	})
}

// filled is an incident whose every text comes from text.
func filled(i *incident.Incident, text func() string) *incident.Incident {
	i.Title, i.Severity, i.Environment.Name, i.Services = text(), alert.Severity(text()), text(), []string{text(), text()}
	i.Escalation, i.Postmortem = text()+"\n\n"+text(), text()+text()
	i.Closure = &incident.Closure{By: incident.Actor{Name: text()}, Service: text(), Cause: brief.Cause(text()), Note: text()}
	if b := i.Brief; b != nil {
		b.Summary, b.BlindSpots, b.Memory[0].Text = text(), []string{text()}, text()
		b.OpenQuestions[0] = brief.OpenQuestion{Question: text(), Check: text()}
		b.Hypotheses[0].Supporting = []string{"e1", "e2", "e3"}
		for n := range b.Hypotheses {
			b.Hypotheses[n].Service, b.Hypotheses[n].Statement = text(), text()
		}
		for n := range b.Evidence {
			b.Evidence[n].Text, b.Evidence[n].Link = text(), evidenceHost+"?q="+text()
		}
		p := i.Proposal
		p.Runbook, p.Service, p.Action, p.Reason, p.Environment.Name = runbook.ID(text()), text(), text(), text(), text()
	}
	if i.Decision != nil {
		i.Decision.By.Name, i.Decision.Reason, i.Verification.Windows[0].Text = text(), text(), text()
	}
	return i
}

// harmless checks a message against the stand-in's limits, and that only what we chose is live in it.
func harmless(t require.TestingT, m message, mentions ...string) slacktest.Content {
	_, form, err := slackapi.UnsafeApplyMsgOptions("", "", "", m.options(tag{}))
	require.NoError(t, err)
	form.Set("blocks", m.encoded())
	content, err := slacktest.Read(form)
	require.NoError(t, err)
	require.Subset(t, mentions, content.Mentions)
	for _, address := range content.Links {
		require.True(t, address == console || strings.HasPrefix(address, evidenceHost), address)
	}
	return content
}

func everyMessageIsHarmless(t require.TestingT, i *incident.Incident, text func() string) {
	a := notify.Announcement{Incident: filled(i, text), Link: console}
	s := &announcing{Bot: &Bot{config: Config{Approvers: []string{first}}}, Announcement: a, card: a.Card()}
	harmless(t, cardMessage(s.card, "key", true))
	for _, r := range s.replies() {
		harmless(t, r.message, first)
	}
	shift := brief.Shift{Service: text(), Reason: text()}
	harmless(t, answer(incident.Exchange{Answer: text(), Shifts: []brief.Shift{shift, shift, shift, shift, shift, shift}}))
	harmless(t, remark("No: "+text()))
}

func stages() []func() *incident.Incident {
	return []func() *incident.Incident{notifytest.Proposed, notifytest.Escalated, notifytest.Verified, notifytest.Opened}
}

func TestNoIncidentBreaksALimitPingsOrLinks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		i := stages()[rapid.IntRange(0, len(stages())-1).Draw(t, "stage")]()
		everyMessageIsHarmless(t, i, func() string { return awkward().Draw(t, "text") })
	})
}

func TestTheTextsThatGrowMostStillFit(t *testing.T) {
	for _, piece := range []string{"<", "&", `"`, "😀", "a\n"} {
		for _, times := range []int{299, 1199, 20_000} {
			for _, stage := range stages()[:2] {
				everyMessageIsHarmless(t, stage(), func() string { return strings.Repeat(piece, times) })
			}
		}
	}
}

func TestTheStandInCatchesWhatItShould(t *testing.T) {
	read := func(text, blocks string) (slacktest.Content, error) {
		return slacktest.Read(url.Values{"text": {text}, "blocks": {blocks}})
	}
	content, err := read("<!here>", `[{"type":"section","text":{"type":"mrkdwn","text":"@channel https://a.example"}}]`)
	require.NoError(t, err)
	require.Equal(t, []string{"channel", "here"}, content.Mentions)
	require.Equal(t, []string{"https://a.example"}, content.Links)
	for _, text := range []string{"", strings.Repeat("x", 3001), "</relative|x>", "a & b"} {
		_, err := read("x", message{blocks: sections([]string{text})}.encoded())
		require.Error(t, err)
	}
}

func TestALinkThatSlackWouldRefuseIsLeftOut(t *testing.T) {
	for _, address := range []string{"", "/services/payment", "?orgId=1", "javascript:alert(1)", evidenceHost + strings.Repeat("x", 3000)} {
		require.Empty(t, link(address, "View", maxURL))
	}
	require.Equal(t, "<"+evidenceHost+"?q=a%7Cb%3E1&amp;c|View>", link(evidenceHost+"?q=a|b>1&c", "View", maxURL))
}

func TestMarkdownBecomesSlackMarkup(t *testing.T) {
	markdown := "# INC-0007\n\n**payment** was *slow*: p99 \\> 2s &amp; `a<b`, \\&lt; [x](https://evil.example) ([open](" + evidenceHost + ")).\n\n" +
		"- one\n- two\n\n| Time | Event |\n|---|---|\n| 03:00 | opened\\_up |\n"
	require.Equal(t, []string{
		"*INC-0007*\n*payment* was _slow_: p99 &gt; 2s &amp; `a&lt;b`, &amp;lt; x.\n\n" +
			"• one\n• two\n\n• 03:00 · opened_up",
	}, fromMarkdown(markdown))
}

func TestALongPostmortemIsSplitWithNothingLost(t *testing.T) {
	var body strings.Builder
	parts := postmortem(notify.Card{Postmortem: strings.Repeat("- errors & latency\n", 400) + "\n" + strings.Repeat("word ", 1500)})
	require.Greater(t, len(parts), 2)
	for _, m := range parts {
		body.WriteString(harmless(t, m).Body)
	}
	require.Equal(t, 400, strings.Count(body.String(), "• errors & latency\n"))
	require.Equal(t, 1500, strings.Count(body.String(), "word"))

	parts = postmortem(notify.Card{Postmortem: strings.Repeat("word ", 100_000)})
	require.Len(t, parts, maxPostmortemParts)
	require.Contains(t, harmless(t, parts[len(parts)-1]).Body, "The rest is in the console")
}
