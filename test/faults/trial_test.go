//go:build real

package faults

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/api/client"
	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/health"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/slack/slacktest"
	"github.com/agent99/agent99/test/programs"
)

var (
	full = flag.Bool("full", false, "make ten rounds of 100 kills in each trial, and one at every commit")
	seed = flag.Uint64("seed", 1, "seed of the faults' order and timing")
)

const (
	alertsPerSite = 3
	patience      = 5 * time.Minute
)

// trial is a world, the replicas that watch it, and the senders and people that talk to them.
type trial struct {
	*testing.T
	world    *world
	replicas []*programs.Agent
	// slack is nil when cards go to the card file in dataDir.
	slack   *slacktest.Server
	dataDir string
	// started counts the sites whose alerts have been set going, and actors waits for them.
	started int
	actors  sync.WaitGroup
	// unfinished counts the sites whose incidents have not ended.
	unfinished atomic.Int64

	mu sync.Mutex
	// decided holds each decision that was acknowledged.
	decided map[incident.ID][]bool
}

type setup struct {
	sites, replicas int
	databaseURL     string
	dataDir         string
}

func startTrial(t *testing.T, s setup) *trial {
	programs.AgentBinary(t) // The build comes first, or the world's history would have a hole.
	tr := &trial{T: t, world: startWorld(t, s.sites), dataDir: s.dataDir, decided: map[incident.ID][]bool{}}
	options := programs.AgentOptions{Config: tr.world.config, DatabaseURL: s.databaseURL}
	if s.replicas > 1 {
		tr.slack = slacktest.Start(t)
		tr.slack.LiftRateLimits()
		options.Config += fmt.Sprintf("slack: {api_url: %q, channel: %s, bot_token: %s, app_token: %s, approvers: [U0APPROVER]}\n",
			tr.slack.URL, slacktest.ChannelName, slacktest.BotToken, slacktest.AppToken)
	} else {
		if tr.dataDir == "" {
			tr.dataDir = t.TempDir()
		}
		options.Env = []string{"AGENT99_DATA_DIR=" + tr.dataDir}
	}
	for range s.replicas {
		tr.replicas = append(tr.replicas, programs.StartAgent(t, options))
	}
	return tr
}

// insist repeats a request, at any replica, until it is answered. Like a sender, it takes only a
// 5xx or silence as a reason to try again.
func (tr *trial) insist(path, body string, answer any) (status int) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	for deadline := time.Now().Add(2 * patience); time.Now().Before(deadline) && tr.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(tr.Context(), 5*time.Second)
		req, _ := http.NewRequestWithContext(ctx, method, tr.replicas[rand.IntN(len(tr.replicas))].URL+path, strings.NewReader(body))
		resp, err := client.Client{Token: programs.APIToken}.RoundTrip(req)
		if err == nil {
			err = json.NewDecoder(resp.Body).Decode(answer)
			resp.Body.Close()
		}
		cancel()
		if err == nil && resp.StatusCode < 500 {
			return resp.StatusCode
		}
	}
	tr.Errorf("%s was never answered", path)
	return 0
}

func (tr *trial) incident(id incident.ID) (inc incident.Incident) {
	tr.insist("/api/v1/incidents/"+id.String(), "", &inc)
	return inc
}

// Ways for people to treat a proposal.
type conduct int

const (
	approve conduct = iota
	approveAgainstReject
	approveAgainstResolve
)

// open sets the next site's alerts going, and has people act on its proposal.
func (tr *trial) open(how conduct) {
	i, startsAt := tr.started, time.Now().Format(time.RFC3339)
	tr.started++
	send := func(status string, alerts ...int) (receipt api.Receipt) {
		var members []string
		for _, n := range alerts {
			members = append(members, fmt.Sprintf(`{"status":%q,"startsAt":%q,"labels":{"alertname":"HighErrorRate","service":"payment","env":%q,"route":"%d"}}`,
				status, startsAt, site(i), n))
		}
		assert.Equal(tr, http.StatusOK, tr.insist("/alerts/alertmanager", `{"alerts":[`+strings.Join(members, ",")+`]}`, &receipt))
		return receipt
	}
	tr.unfinished.Add(1)
	tr.actors.Go(func() {
		defer tr.unfinished.Add(-1)
		// The first alert goes to every replica at once, as from a cluster of Alertmanagers.
		var copies sync.WaitGroup
		for range tr.replicas {
			copies.Go(func() { send("firing", 0) })
		}
		copies.Wait()
		receipt := send("firing", 1, 2)
		if !assert.Len(tr, receipt.Incidents, 1) {
			return
		}
		inc := tr.incident(receipt.Incidents[0])
		for ; inc.State == incident.Intake; inc = tr.incident(inc.ID) {
			time.Sleep(100 * time.Millisecond)
		}
		if inc.Proposal == nil {
			return
		}
		var race sync.WaitGroup
		race.Go(func() { tr.decide(inc, "approve") })
		switch how {
		case approveAgainstReject:
			race.Go(func() { tr.decide(inc, "reject") })
		case approveAgainstResolve:
			race.Go(func() { send("resolved", 0, 1, 2) })
		}
		race.Wait()
		for deadline := time.Now().Add(2 * patience); !tr.incident(inc.ID).State.Ended() && time.Now().Before(deadline); {
			time.Sleep(500 * time.Millisecond)
		}
	})
}

// keepBusy opens another site, unless a dozen are under way: a backlog would measure only Prometheus.
func (tr *trial) keepBusy() {
	if tr.unfinished.Load() < 12 && tr.started < len(tr.world.resets) {
		tr.open(conduct(max(0, tr.started%5-2)))
	}
}

func (tr *trial) decide(inc incident.Incident, verb string) {
	status := tr.insist("/api/v1/incidents/"+inc.ID.String()+"/"+verb, `{"proposal_hash":"`+inc.Proposal.Hash+`"}`, &struct{}{})
	if assert.Contains(tr, []int{http.StatusOK, http.StatusConflict}, status) && status == http.StatusOK {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		tr.decided[inc.ID] = append(tr.decided[inc.ID], verb == "approve")
	}
}

// settle waits for every incident to end and every card to be delivered.
func (tr *trial) settle() (list api.IncidentList) {
	tr.actors.Wait()
	programs.Await(tr, 2*patience, "every incident to end and the outbox to empty", func() bool {
		list = api.IncidentList{}
		tr.insist("/api/v1/incidents?limit=1000", "", &list)
		var report health.Report
		if !slices.ContainsFunc(list.Incidents, func(s incident.Summary) bool { return !s.State.Ended() }) {
			return tr.insist("/api/v1/status", "", &report) == http.StatusOK && report.OutboxDepth == 0
		}
		time.Sleep(200 * time.Millisecond)
		return false
	})
	return list
}

// judge checks the promises, and logs what the trial went through.
func (tr *trial) judge(faults string) {
	list := tr.settle()
	require.Equal(tr, tr.started, list.Total, "one incident for each site")
	outcomes, resumes := map[incident.Outcome]int{}, 0
	for _, summary := range list.Incidents {
		inc := tr.incident(summary.ID)
		var events api.EventList
		tr.insist("/api/v1/incidents/"+inc.ID.String()+"/events", "", &events)
		kinds := map[incident.EventKind]int{}
		var texts []string
		for _, e := range events.Events {
			kinds[e.Kind]++
			texts = append(texts, e.At.Format("15:04:05.000 ")+e.Text)
		}
		i, _ := strconv.Atoi(strings.TrimPrefix(inc.Environment.Name, "site-"))
		story := fmt.Sprintf("%s ended %s\n%s", inc.ID, inc.Outcome, strings.Join(texts, "\n"))

		assert.Equal(tr, alertsPerSite, inc.AlertCount, "no acknowledged alert is lost; "+story)
		assert.NotEmpty(tr, inc.Postmortem, story)
		assert.LessOrEqual(tr, kinds[incident.Approved]+kinds[incident.Declined], 1, "one decision; "+story)
		for _, approved := range tr.decided[inc.ID] {
			assert.True(tr, inc.Decision != nil && inc.Decision.Approved == approved, "an acknowledged decision stands; "+story)
		}
		switch inc.Outcome {
		case incident.Verified:
			assert.Equal(tr, 1, tr.world.timesReset(i), story)
		case incident.Rejected, incident.SelfHealed:
			assert.Zero(tr, tr.world.timesReset(i), story)
		default:
			assert.Fail(tr, "a fault of Agent 99's own should not change how an incident ends", "%d resets; %s", tr.world.timesReset(i), story)
		}
		outcomes[inc.Outcome]++
		resumes += kinds[incident.Resumed]
	}
	assert.Positive(tr, outcomes[incident.Verified])
	tr.judgeCards(list.Total)
	tr.Logf("%s; %d incidents %v; %d tasks resumed", faults, list.Total, outcomes, resumes)
}

func (tr *trial) judgeCards(incidents int) {
	seen := map[string]bool{}
	once := func(key string) {
		assert.False(tr, seen[key], "posted twice: %s", key)
		seen[key] = true
	}
	if tr.slack != nil {
		assert.Len(tr, tr.slack.Roots(), incidents, "one card for each incident")
		for _, card := range tr.slack.Roots() {
			once(fmt.Sprint(card.Metadata))
			for _, reply := range tr.slack.Thread(card.TS) {
				once(card.TS + reply.Body)
			}
		}
		return
	}
	text, err := os.ReadFile(filepath.Join(tr.dataDir, app.CardFile))
	require.NoError(tr, err)
	carded := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		var event notify.Event
		require.NoError(tr, json.Unmarshal([]byte(line), &event))
		once(fmt.Sprint(event.Card.Incident, event.Name))
		carded[fmt.Sprint(event.Card.Incident)] = true
	}
	assert.Len(tr, carded, incidents)
}

// scaled returns short, or long under -full.
func scaled(short, long int) int {
	if *full {
		return long
	}
	return short
}

// inRounds runs a trial once, or ten times under -full. Each round has a new world, whose faults are
// recent enough to diagnose.
func inRounds(t *testing.T, trial func(*testing.T, *rand.Rand)) {
	d := dice()
	for round := range scaled(1, 10) {
		t.Run(strconv.Itoa(round), func(t *testing.T) { trial(t, d) })
	}
}

func dice() *rand.Rand { return rand.New(rand.NewPCG(*seed, 99)) }

func pause(d *rand.Rand, longest time.Duration) { time.Sleep(time.Duration(d.Int64N(int64(longest)))) }
