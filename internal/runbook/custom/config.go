// Package custom runs the operator's own runbooks: an HTTP call, or a program with a fixed list of arguments.
package custom

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/secret"
)

const (
	defaultTimeout = 30 * time.Second
	maxTimeout     = 10 * time.Minute
)

// Runbook is one entry of the config's `runbooks`.
type Runbook struct {
	Name        runbook.ID       `yaml:"name"`
	Description string           `yaml:"description"`
	Causes      []brief.Cause    `yaml:"causes"`
	Params      map[string]Param `yaml:"params"`
	Call        `yaml:",inline"`
	Timeout     time.Duration `yaml:"timeout"`
	// Check says whether a run that was cut short happened.
	Check *Call `yaml:"check"`
	// PassEnv names the variables that a command inherits, beside PATH and HOME.
	PassEnv []string `yaml:"pass_env"`
}

// Call is an HTTP request or a command. Its text may hold placeholders, as in {{service}}.
type Call struct {
	HTTP    *Request `yaml:"http"`
	Command []string `yaml:"command"`
}

// Request is an HTTP request.
type Request struct {
	// Method defaults to POST, and to GET in a check.
	Method  string            `yaml:"method"`
	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers"`
	// Token is sent as a Bearer token.
	Token secret.Value `yaml:"token"`
	// Body is JSON.
	Body string `yaml:"body"`
}

// Definition is the runbook as the catalog sees it.
func (r Runbook) Definition() runbook.Definition {
	return runbook.Definition{ID: r.Name, Causes: r.Causes, Description: r.Description}
}

var validName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,62}$`)

// Validate names the key that is wrong.
func (r Runbook) Validate() error {
	switch {
	case !validName.MatchString(string(r.Name)):
		return errors.New("set name to lower-case letters, digits and dashes, such as flush-cache")
	case slices.ContainsFunc(runbook.BuiltIn, func(d runbook.Definition) bool { return d.ID == r.Name }):
		return errors.New("the name is that of a built-in runbook; choose another")
	case r.Description == "":
		return errors.New("set description to what an approver should read")
	case len(r.Causes) == 0:
		return fmt.Errorf("set causes to one or more of %v", brief.Causes)
	case r.Timeout < 0 || r.Timeout > maxTimeout:
		return fmt.Errorf("timeout is %s; it can be up to %s", r.Timeout, maxTimeout)
	}
	for _, cause := range r.Causes {
		if !slices.Contains(brief.Causes, cause) {
			return fmt.Errorf("causes lists %q; use any of %v", cause, brief.Causes)
		}
	}
	for name, p := range r.Params {
		if err := p.validate(name); err != nil {
			return fmt.Errorf("params.%s: %w", name, err)
		}
	}
	if err := r.validate(r.Params); err != nil || r.Check == nil {
		return err
	}
	if err := r.Check.validate(r.Params); err != nil {
		return fmt.Errorf("check: %w", err)
	}
	return nil
}

var (
	methods = []string{"", http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	shells  = []string{"sh", "ash", "bash", "dash", "fish", "ksh", "zsh"}
	// inlineScript matches -c, also among other flags as in -ec.
	inlineScript = regexp.MustCompile(`^-[a-zA-Z]*c[a-zA-Z]*$`)
)

func (c Call) validate(params map[string]Param) error {
	texts := c.Command
	switch {
	case (c.HTTP == nil) == (len(c.Command) == 0):
		return errors.New("set one of http and command")
	case c.HTTP != nil && !slices.Contains(methods, strings.ToUpper(c.HTTP.Method)):
		return fmt.Errorf("http.method is %q; use one of %v", c.HTTP.Method, methods[1:])
	case c.HTTP != nil:
		texts = []string{c.HTTP.URL, c.HTTP.Body}
		for _, value := range c.HTTP.Headers {
			texts = append(texts, value)
		}
	case strings.ContainsAny(c.Command[0], " \t{") || c.Command[0] == "":
		return errors.New("command starts with the program alone, and each argument is an item of its own, as in [systemctl, restart, nginx]")
	}
	for i, arg := range c.Command {
		if slices.Contains(shells, filepath.Base(arg)) && slices.ContainsFunc(c.Command[i:], inlineScript.MatchString) {
			return errors.New("command runs a shell string; put the script in a file and pass it arguments")
		}
	}
	for _, match := range placeholder.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		if _, declared := params[match[1]]; !declared && !slices.Contains(builtInNames, match[1]) {
			return fmt.Errorf("%s is not declared; add it under params, or use one of %v", match[0], builtInNames)
		}
	}
	return nil
}
