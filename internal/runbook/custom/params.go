package custom

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

var (
	placeholder  = regexp.MustCompile(`\{\{ *([\w-]+) *\}\}`)
	builtInNames = []string{"service", "environment", "cluster", "namespace", "key"}
)

// Param is a value that each target may set for itself.
type Param struct {
	// Type is string, int or bool.
	Type    string  `yaml:"type"`
	Default *string `yaml:"default"`
	// Min and Max bound an int.
	Min *int `yaml:"min"`
	Max *int `yaml:"max"`
	// Values, if any, are the only ones allowed.
	Values []string `yaml:"values"`
}

func (p Param) validate(name string) error {
	switch {
	case !validName.MatchString(name) || slices.Contains(builtInNames, name):
		return fmt.Errorf("choose a lower-case name other than %v", builtInNames)
	case !slices.Contains([]string{"string", "int", "bool"}, p.Type):
		return fmt.Errorf("type is %q; use string, int or bool", p.Type)
	case p.Type != "int" && (p.Min != nil || p.Max != nil):
		return errors.New("min and max need type int")
	case p.Default != nil:
		return p.accept(*p.Default)
	}
	return nil
}

func (p Param) accept(value string) error {
	n, err := strconv.Atoi(value)
	switch {
	case len(p.Values) > 0 && !slices.Contains(p.Values, value):
		return fmt.Errorf("%q is not one of %v", value, p.Values)
	case p.Type == "bool" && value != "true" && value != "false":
		return fmt.Errorf("%q is not true or false", value)
	case p.Type == "int" && err != nil:
		return fmt.Errorf("%q is not a whole number", value)
	case p.Min != nil && n < *p.Min:
		return fmt.Errorf("%d is below the minimum, %d", n, *p.Min)
	case p.Max != nil && n > *p.Max:
		return fmt.Errorf("%d is above the maximum, %d", n, *p.Max)
	case strings.ContainsFunc(value, unicode.IsControl):
		return fmt.Errorf("%q holds a control character", value)
	}
	return nil
}

// fill returns c with its placeholders replaced, each escaped for where it stands.
func (c Call) fill(values map[string]string) Call {
	replace := func(text string, escape func(string) string) string {
		return placeholder.ReplaceAllStringFunc(text, func(match string) string {
			return escape(values[placeholder.FindStringSubmatch(match)[1]])
		})
	}
	asIs := func(value string) string { return value }
	var filled Call
	for _, arg := range c.Command {
		filled.Command = append(filled.Command, replace(arg, asIs))
	}
	if c.HTTP != nil {
		filled.HTTP = &Request{
			Method: strings.ToUpper(c.HTTP.Method), Token: c.HTTP.Token, Headers: map[string]string{},
			URL: replace(c.HTTP.URL, inURL), Body: replace(c.HTTP.Body, inJSON),
		}
		for name, value := range c.HTTP.Headers {
			filled.HTTP.Headers[name] = replace(value, asIs)
		}
	}
	return filled
}

// inURL escapes a value for a path and for a query alike.
func inURL(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

func inJSON(value string) string {
	quoted, _ := json.Marshal(value) // A string always encodes.
	return string(quoted[1 : len(quoted)-1])
}
