package sim

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"time"

	"github.com/agent99/agent99/internal/alert"
)

type labels map[string]string

// payload is version 4 of Alertmanager's webhook, which SigNoz sends too.
type payload struct {
	Receiver          string         `json:"receiver"`
	Status            alert.Status   `json:"status"`
	Alerts            []payloadAlert `json:"alerts"`
	GroupLabels       labels         `json:"groupLabels"`
	CommonLabels      labels         `json:"commonLabels"`
	CommonAnnotations labels         `json:"commonAnnotations"`
	ExternalURL       string         `json:"externalURL"`
	Version           string         `json:"version"`
	GroupKey          string         `json:"groupKey"`
	TruncatedAlerts   int            `json:"truncatedAlerts"`
}

type payloadAlert struct {
	Status       alert.Status `json:"status"`
	Labels       labels       `json:"labels"`
	Annotations  labels       `json:"annotations"`
	StartsAt     time.Time    `json:"startsAt"`
	EndsAt       time.Time    `json:"endsAt"`
	GeneratorURL string       `json:"generatorURL"`
	Fingerprint  string       `json:"fingerprint"`
}

func (w *World) webhook(at time.Time, members []member) Webhook {
	body := payload{Receiver: "agent99", Status: alert.Resolved, Version: "4", CommonAnnotations: labels{}}
	for _, m := range members {
		a := payloadAlert{
			Status: alert.Resolved, Labels: w.labelsOf(m.rule), Annotations: labels{"summary": m.summary(m.value)},
			StartsAt: m.startsAt, EndsAt: m.endsAt,
		}
		a.Fingerprint = digest(fmt.Sprint(a.Labels))
		if m.firing() {
			a.Status, body.Status = alert.Firing, alert.Firing
		}
		if body.CommonLabels == nil {
			body.CommonLabels = maps.Clone(a.Labels)
		}
		maps.DeleteFunc(body.CommonLabels, func(name, value string) bool { return a.Labels[name] != value })
		body.Alerts = append(body.Alerts, a)
	}
	sender, by := alert.Alertmanager, "service"
	if w.viaSigNoz {
		sender, by = alert.SigNoz, "ruleId"
	}
	body.GroupLabels = labels{by: body.CommonLabels[by]}
	body.GroupKey = fmt.Sprintf("{}:{%s=%q}", by, body.CommonLabels[by])
	text, _ := json.Marshal(body) // Strings, integers and times always encode.
	return Webhook{At: at, Sender: sender, Body: text}
}

func (w *World) labelsOf(r rule) labels {
	env, service := w.spec.Environment, services[r.service].name
	l := labels{"service": service, "environment": env.Name, "cluster": env.Cluster, "namespace": env.Namespace}
	if w.viaSigNoz {
		l = labels{
			"service.name": service, "deployment.environment": env.Name, "k8s.cluster.name": env.Cluster,
			"k8s.namespace.name": env.Namespace, "ruleId": digest(r.name), "threshold.name": r.severity,
		}
	}
	l["alertname"], l["severity"] = r.name, r.severity
	maps.DeleteFunc(l, func(_, value string) bool { return value == "" })
	return l
}

func digest(text string) string {
	h := fnv.New64a()
	h.Write([]byte(text))
	return fmt.Sprintf("%016x", h.Sum64())
}
