package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"github.com/prometheus/common/model"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on the file. A thousand targets take about 150 KiB.
const (
	maxBytes = 1 << 20
	maxDepth = 32
)

// secretKeys may each be written as key_file, with the path of a file that holds the value.
var secretKeys = []string{
	"database_url", "webhook_token", "api_token", "token", "bearer_token", "password", "api_key", "admin_api_key",
	"bot_token", "app_token", "secret", "client_secret",
}

// decode reads YAML over c. Relative paths of secrets start from dir.
func (c *Config) decode(r io.Reader, dir string) error {
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(r, maxBytes+1), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return err
	}
	if len(text) > maxBytes {
		return fmt.Errorf("the file is over the limit of %d MiB", maxBytes>>20)
	}
	tokens := lexer.Tokenize(strings.ReplaceAll(string(text), "\r\n", "\n"))
	if err := checkDepth(tokens); err != nil {
		return err
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		return plain(err)
	}
	documents := slices.DeleteFunc(file.Docs, func(d *ast.DocumentNode) bool {
		return d.Body == nil || d.Body.Type() == ast.DirectiveType || d.Body.Type() == ast.NullType
	})
	switch len(documents) {
	case 0:
		return nil
	case 1:
	default:
		return errors.New("the file holds several YAML documents; remove the --- between them")
	}
	body := documents[0].Body
	if err := cmp.Or(checkAliases(body), readSecretFiles(body, dir)); err != nil {
		return err
	}
	return plain(yaml.NodeToValue(body, c, yaml.Strict(), yaml.CustomUnmarshaler(readDuration)))
}

// readDuration takes what Prometheus takes, days included, as those who write this file know that form.
func readDuration(d *time.Duration, source []byte) error {
	var text string
	if err := yaml.Unmarshal(source, &text); err != nil || text == "" {
		return err
	}
	parsed, err := model.ParseDuration(text)
	if err != nil {
		return fmt.Errorf("%q is not a duration; write whole numbers with units, such as 500ms, 30s, 1m30s or 30d", text)
	}
	*d = time.Duration(parsed)
	return nil
}

// plain gives the line and leaves out the library's excerpt of the file, which could show a secret.
func plain(err error) error {
	if located, ok := errors.AsType[yaml.Error](err); ok && located.GetToken() != nil {
		return fmt.Errorf("line %d: %s", located.GetToken().Position.Line, located.GetMessage())
	}
	return err
}

// checkDepth runs before the parser, whose time grows with the square of the nesting.
func checkDepth(tokens token.Tokens) error {
	depth := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth = max(depth-1, 0)
		}
		block := t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType
		if depth > maxDepth || block && t.Position.Column > 4*maxDepth || t.Position.IndentLevel > maxDepth {
			return fmt.Errorf("line %d: nested more than %d deep", t.Position.Line, maxDepth)
		}
	}
	return nil
}

// checkAliases refuses an alias within an anchor, by which a small file can stand for a vast one.
func checkAliases(body ast.Node) error {
	for _, anchor := range ast.Filter(ast.AnchorType, body) {
		if aliases := ast.Filter(ast.AliasType, anchor); len(aliases) > 0 {
			return fmt.Errorf("line %d: an alias cannot stand inside an anchor; write the value out", aliases[0].GetToken().Position.Line)
		}
	}
	return nil
}

func readSecretFiles(body ast.Node, dir string) error {
	for _, node := range ast.Filter(ast.MappingValueType, body) {
		pair, _ := node.(*ast.MappingValueNode)
		key, named := pair.Key.(*ast.StringNode)
		path, isText := pair.Value.(*ast.StringNode)
		if !named || !isText {
			continue
		}
		name, isFile := strings.CutSuffix(key.Value, "_file")
		if !isFile || !slices.Contains(secretKeys, name) {
			continue
		}
		if !filepath.IsAbs(path.Value) {
			path.Value = filepath.Join(dir, path.Value)
		}
		value, err := ReadSecret(path.Value)
		if err == nil && value == "" {
			err = fmt.Errorf("%s is empty", path.Value)
		}
		if err != nil {
			return fmt.Errorf("line %d: %s: %w", key.Token.Position.Line, key.Value, err)
		}
		key.Value, path.Value = name, string(value)
	}
	return nil
}
