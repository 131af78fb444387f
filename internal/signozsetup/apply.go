package signozsetup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/signoz"
)

// tools are those that manage one kind of object. None deletes, or reads a channel's password.
type tools struct{ list, create, update signoz.Tool }

var (
	channelTools   = tools{"signoz_list_notification_channels", "signoz_create_notification_channel", "signoz_update_notification_channel"}
	ruleTools      = tools{"signoz_list_alert_rules", "signoz_create_alert", "signoz_update_alert"}
	dashboardTools = tools{"signoz_list_dashboards", "signoz_create_dashboard", "signoz_update_dashboard"}
)

// installer collects the outcomes of one Apply.
type installer struct {
	Options
	client   *signoz.Client
	outcomes []Outcome
}

// Apply installs what is missing, and is safe to repeat. After an error it also returns what was done.
func Apply(ctx context.Context, cfg signoz.Config, o Options) ([]Outcome, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	access := signoz.Access{Key: cfg.AdminAPIKey, Setting: "signoz.admin_api_key (SIGNOZ_ADMIN_API_KEY)", Role: "signoz-admin"}
	for _, t := range []tools{channelTools, ruleTools, dashboardTools} {
		access.Tools = append(access.Tools, t.list, t.create, t.update)
	}
	client, err := signoz.NewClient(cfg, access)
	if err != nil {
		return nil, err
	}
	in := &installer{Options: o, client: client}
	for _, install := range []func(context.Context) error{in.installChannel, in.installRules, in.installDashboards} {
		if err := install(ctx); err != nil {
			return in.outcomes, err
		}
	}
	return in.outcomes, nil
}

// object is what the lists say of a channel, a rule or a dashboard.
type object struct {
	ID, Name, Type string
	RuleID, Alert  string
	Labels         map[string]string
}

type flatPage struct {
	Data       []object
	Pagination struct{ Total int }
}

func (p flatPage) contents() ([]object, int) { return p.Data, p.Pagination.Total }

type dashboardPage struct {
	Data struct {
		Dashboards []object
		Total      int
	}
}

func (p dashboardPage) contents() ([]object, int) { return p.Data.Dashboards, p.Data.Total }

// listAll reads every page, since an object that was missed would be created twice.
func listAll[Page interface{ contents() ([]object, int) }](ctx context.Context, client *signoz.Client, tool signoz.Tool) ([]object, error) {
	var all []object
	for {
		var page Page
		if err := client.Call(ctx, tool, map[string]int{"limit": 50, "offset": len(all)}, &page); err != nil {
			return nil, fmt.Errorf("list what exists: %w", err)
		}
		objects, total := page.contents()
		if all = append(all, objects...); len(objects) == 0 || len(all) >= total {
			return all, nil
		}
	}
}

// find returns the first object that matches, or else the zero one.
func find(objects []object, match func(object) bool) object {
	if i := slices.IndexFunc(objects, match); i >= 0 {
		return objects[i]
	}
	return object{}
}

// put creates body, or updates it if it has an id.
func (in *installer) put(ctx context.Context, t tools, id string, body, reply any) (Action, error) {
	if id == "" {
		return Created, in.client.Call(ctx, t.create, body, reply)
	}
	return Updated, in.client.Call(ctx, t.update, body, reply)
}

// putUnlessEdited is put for what people may have tuned since.
func (in *installer) putUnlessEdited(ctx context.Context, t tools, id string, body any) (Action, error) {
	if id != "" && !in.Overwrite {
		return Kept, nil
	}
	return in.put(ctx, t, id, body, &struct{}{})
}

type channel struct {
	ID       string `json:"id,omitempty"`
	Type     string `json:"type"`
	Name     string `json:"name"`
	URL      string `json:"webhook_url"`
	Username string `json:"webhook_username"`
	Password string `json:"webhook_password"`
}

func (in *installer) installChannel(ctx context.Context) error {
	existing, err := listAll[flatPage](ctx, in.client, channelTools.list)
	if err != nil {
		return err
	}
	held := find(existing, func(o object) bool { return o.Name == ChannelName })
	if held.ID != "" && held.Type != "webhook" {
		return fmt.Errorf("SigNoz has a %s channel named %s; rename it, since the webhook to Agent 99 takes that name", held.Type, ChannelName)
	}
	if held.ID != "" && !in.UpdateChannel {
		in.outcomes = append(in.outcomes, Outcome{Channel, ChannelName, Kept, "give --intake-url to set its address and token again"})
		return nil
	}
	var reply struct {
		Test struct {
			Success bool
			Error   string
		} `json:"test_notification"`
	}
	action, err := in.put(ctx, channelTools, held.ID, channel{held.ID, "webhook", ChannelName, in.IntakeURL, telemetry.OwnService, string(in.WebhookToken)}, &reply)
	if err != nil {
		return fmt.Errorf("channel %s: %w", ChannelName, err)
	}
	note := "its test alert reached " + in.IntakeURL
	if !reply.Test.Success {
		note = fmt.Sprintf("its test alert did NOT reach %s (%s); start `agent99 serve`, check the webhook token, and apply again with --intake-url",
			in.IntakeURL, signoz.ErrorLine(reply.Test.Error))
	}
	in.outcomes = append(in.outcomes, Outcome{Channel, ChannelName, action, note})
	return nil
}

// installRules looks before it creates, because SigNoz accepts any number of rules of one name.
func (in *installer) installRules(ctx context.Context) error {
	existing, err := listAll[flatPage](ctx, in.client, ruleTools.list)
	if err != nil {
		return err
	}
	for _, r := range in.rules() {
		r.ID = find(existing, func(o object) bool {
			return o.Alert == r.Alert && o.Labels[ownerLabel] == telemetry.OwnService && o.Labels[environmentLabel] == r.Labels[environmentLabel]
		}).RuleID
		outcome, err := in.installRule(ctx, r)
		if err != nil {
			return fmt.Errorf("rule %s: %w", r.Alert, err)
		}
		in.outcomes = append(in.outcomes, outcome)
	}
	return nil
}

func (in *installer) installRule(ctx context.Context, r rule) (Outcome, error) {
	outcome := Outcome{Kind: Rule, Name: r.Alert}
	var err error
	if in.Anomaly && r.Alert == burstRule {
		anomaly := in.anomalyForm(r)
		anomaly.ID = r.ID
		// Only a refusal is sure to have created nothing.
		if outcome.Action, err = in.putUnlessEdited(ctx, ruleTools, r.ID, anomaly); !errors.Is(err, signoz.ErrInvalid) {
			return outcome, err
		}
		outcome.Note = "this SigNoz refuses anomaly rules, so it is a threshold rule"
	}
	outcome.Action, err = in.putUnlessEdited(ctx, ruleTools, r.ID, r)
	return outcome, err
}

func (in *installer) installDashboards(ctx context.Context) error {
	existing, err := listAll[dashboardPage](ctx, in.client, dashboardTools.list)
	if err != nil {
		return err
	}
	for _, d := range in.dashboards() {
		d.ID = find(existing, func(o object) bool { return o.Name == d.Name }).ID
		action, err := in.putUnlessEdited(ctx, dashboardTools, d.ID, d)
		if err != nil {
			return fmt.Errorf("dashboard %s: %w", d.Spec.Display.Name, err)
		}
		in.outcomes = append(in.outcomes, Outcome{Kind: Dashboard, Name: d.Spec.Display.Name, Action: action})
	}
	return nil
}
