package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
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

// decode reads YAML over c. Relative paths start from dir.
func (c *Config) decode(r io.Reader, dir string) error {
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(r, maxBytes+1), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return err
	}
	if len(text) > maxBytes {
		return fmt.Errorf("the file is over the limit of %d MiB", maxBytes>>20)
	}
	tokens := lexer.Tokenize(strings.ReplaceAll(string(text), "\r\n", "\n"))
	if err := cmp.Or(checkDepth(tokens), checkMarks(tokens)); err != nil {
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
	if err := cmp.Or(checkAliases(body), fitter{dir}.fit(&body, reflect.TypeFor[Config](), "")); err != nil {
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
	*d = time.Duration(parsed)
	return err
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

// checkMarks names blanks that only look like spaces, and tags, which the decoder ignores or panics on.
func checkMarks(tokens token.Tokens) error {
	for _, t := range tokens {
		switch {
		case t.Type == token.TagType:
			return fmt.Errorf("line %d: YAML tags are not supported; put quotes around a value that starts with an exclamation mark", t.Position.Line)
		case t.Type == token.InvalidType && strings.Contains(t.Origin, "\t"):
			return fmt.Errorf("line %d: YAML takes no tab here; indent with spaces", t.Position.Line)
		case t.Type == token.StringType && (strings.HasPrefix(t.Value, "\u00a0") || strings.Contains(t.Value, ":\u00a0")):
			return fmt.Errorf("line %d: a no-break space, as in text copied from a web page; type a plain space in its place", t.Position.Line)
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
