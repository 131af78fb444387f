package signoz

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/agent99/agent99/internal/telemetry"
)

// maxGroups is the most that SigNoz returns for a builder query. It cuts the rest with no notice.
const maxGroups = 10000

// request is a body of SigNoz's query API, version 5.
type request struct {
	SchemaVersion  string `json:"schemaVersion"`
	Start          int64  `json:"start"`
	End            int64  `json:"end"`
	RequestType    string `json:"requestType"`
	CompositeQuery struct {
		Queries [1]envelope `json:"queries"`
	} `json:"compositeQuery"`
}

type envelope struct {
	Type string `json:"type"`
	Spec spec   `json:"spec"`
}

// spec is a builder query, or with Query alone, SQL.
type spec struct {
	Name         string       `json:"name"`
	Query        string       `json:"query,omitempty"`
	Signal       string       `json:"signal,omitempty"`
	StepInterval int64        `json:"stepInterval,omitempty"`
	Filter       expression   `json:"filter,omitzero"`
	Aggregations []expression `json:"aggregations,omitempty"`
	GroupBy      []field      `json:"groupBy,omitempty"`
	Limit        int          `json:"limit,omitempty"`
}

type expression struct {
	Expression string `json:"expression"`
}

type field struct {
	Name     string `json:"name"`
	Context  string `json:"fieldContext,omitempty"`
	DataType string `json:"fieldDataType,omitempty"`
}

// spanQuery aggregates the spans that match filter by resource attributes.
func spanQuery(filter string, groupBy []string, aggregations ...string) envelope {
	q := spec{Name: "A", Signal: "traces", Filter: expression{filter}, Limit: maxGroups}
	for _, name := range groupBy {
		q.GroupBy = append(q.GroupBy, field{name, "resource", "string"})
	}
	for _, a := range aggregations {
		q.Aggregations = append(q.Aggregations, expression{a})
	}
	return envelope{"builder_query", q}
}

func sqlQuery(sql string) envelope { return envelope{"clickhouse_sql", spec{Name: "A", Query: sql}} }

// result holds Data for a scalar query, and Aggregations for one with a step. Nothing in it is ordered.
type result struct {
	Data         [][]json.RawMessage `json:"data"`
	Aggregations []struct {
		Index  int `json:"index"`
		Series []struct {
			Labels []struct {
				Value string `json:"value"`
			} `json:"labels"`
			Values []struct {
				Timestamp int64  `json:"timestamp"`
				Value     number `json:"value"`
			} `json:"values"`
		} `json:"series"`
	} `json:"aggregations"`
}

// number is NaN where SigNoz writes null, or a string such as "NaN" or "Inf".
type number float64

func (n *number) UnmarshalJSON(text []byte) error {
	if text[0] == '"' || text[0] == 'n' {
		*n = number(math.NaN())
		return nil
	}
	return json.Unmarshal(text, (*float64)(n))
}

func (n number) known() bool { return !math.IsNaN(float64(n)) }

func (s *Source) execute(ctx context.Context, r telemetry.Range, q envelope) (result, error) {
	req := request{SchemaVersion: "v1", Start: r.From.UnixMilli(), End: r.To.UnixMilli(), RequestType: "scalar"}
	if q.Spec.StepInterval > 0 {
		req.RequestType = "time_series"
	}
	req.CompositeQuery.Queries[0] = q
	var reply struct {
		Data struct {
			Data struct{ Results []result }
		}
	}
	if err := s.client.Call(ctx, queryTool, map[string]request{"query": req}, &reply); err != nil {
		return result{}, err
	}
	if len(reply.Data.Data.Results) == 0 {
		return result{}, errors.New("SigNoz's answer holds no result; Agent 99 needs version 5 of its query API")
	}
	return reply.Data.Data.Results[0], nil
}

// table runs a scalar query and decodes each row into the fields of a T that columns lists.
func table[T any](ctx context.Context, s *Source, r telemetry.Range, q envelope, columns func(*T) []any) ([]T, error) {
	res, err := s.execute(ctx, r, q)
	if err != nil {
		return nil, err
	}
	rows := make([]T, len(res.Data))
	for i, cells := range res.Data {
		targets := columns(&rows[i])
		if len(cells) < len(targets) {
			return nil, fmt.Errorf("SigNoz answered with %d columns where %d were asked for", len(cells), len(targets))
		}
		for j, target := range targets {
			if err := json.Unmarshal(cells[j], target); err != nil {
				return nil, fmt.Errorf("read column %d of SigNoz's answer: %w", j+1, err)
			}
		}
	}
	return rows, nil
}

// filterString quotes text for a builder filter.
func filterString(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}

// sqlString quotes text for ClickHouse. SigNoz first expands $name, [[name]] and {{templates}}
// anywhere in a statement, so all but the plainest bytes are written in hexadecimal.
func sqlString(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if c-'0' < 10 || (c|0x20)-'a' < 26 || strings.IndexByte(" ._-/", c) >= 0 {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, `\x%02x`, c)
		}
	}
	return "'" + b.String() + "'"
}

// list writes a bracketed list, which both languages accept after IN.
func list(quote func(string) string, texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
