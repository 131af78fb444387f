package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
	"github.com/prometheus/common/model"

	"github.com/agent99/agent99/internal/secret"
)

// fitter walks the file beside the types that it will fill. It names each mistake by its line and key,
// where the decoder would name a Go type, and leaves the tree ready to decode: text as it was typed,
// paths resolved from dir, and each KEY_file replaced by its secret. No error quotes a value, which
// could be a secret in the wrong place.
type fitter struct {
	dir string
}

var secretType = reflect.TypeFor[secret.Value]()

func (f fitter) fit(node *ast.Node, t reflect.Type, key string) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	_, isScalar := scalars[t]
	isGroup := !isScalar && (t.Kind() == reflect.Struct || t.Kind() == reflect.Map)
	switch n := (*node).(type) {
	case *ast.AnchorNode:
		return f.fit(&n.Value, t, key)
	case *ast.AliasNode:
		return nil // The decoder checks what it stands for.
	case *ast.NullNode:
		if n.Token.Type == token.ImplicitNullType && !isGroup && t.Kind() != reflect.Slice {
			return mistake(n, key, "has no value; write one or remove the key, and put quotes around a value that starts with #")
		}
		return nil
	case *ast.MappingNode:
		if isGroup {
			return f.fitPairs(n.Values, t, key)
		}
	case *ast.SequenceNode:
		if t.Kind() == reflect.Slice {
			for i := range n.Values {
				if err := f.fit(&n.Values[i], t.Elem(), fmt.Sprintf("%s[%d]", key, i)); err != nil {
					return err
				}
			}
			return nil
		}
	case *ast.LiteralNode:
		return fitScalar(n, n.Value.Value, t, key)
	case *ast.StringNode:
		return fitScalar(n, n.Value, t, key)
	case ast.ScalarNode:
		if t.Kind() == reflect.String { // As numbers, 0042 and 1.10 would become 34 and 1.1.
			*node = ast.String(n.GetToken())
		}
		return fitScalar(n, n.GetToken().Value, t, key)
	}
	return mistake(*node, key, "must be "+describe(t))
}

func (f fitter) fitPairs(pairs []*ast.MappingValueNode, t reflect.Type, parent string) error {
	for _, pair := range pairs {
		var err error
		switch name := pair.Key.GetToken().Value; {
		case pair.Key.IsMergeKey():
		case t.Kind() == reflect.Map:
			err = f.fit(&pair.Value, t.Elem(), join(parent, name))
		default:
			err = f.fitField(pair, t, parent)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f fitter) fitField(pair *ast.MappingValueNode, t reflect.Type, parent string) error {
	fields, name := fieldsOf(t), pair.Key.GetToken().Value
	key, field := join(parent, name), fields[name]
	secretName, isFile := strings.CutSuffix(name, "_file")
	isSecretFile := isFile && fields[secretName] == secretType
	if isSecretFile {
		field = reflect.TypeFor[string]()
	} else if field == nil {
		return mistake(pair.Key, key, "is not a setting; "+suggest(t, parent, name))
	}
	if err := f.fit(&pair.Value, field, key); err != nil {
		return err
	}
	path, isText := pair.Value.(*ast.StringNode)
	isPath := isFile || strings.HasSuffix(name, "_dir") || name == "kubeconfig"
	if !isPath || !isText || path.Value == "" {
		return nil
	}
	var err error
	if path.Value, err = f.resolve(path.Value); err == nil && isSecretFile {
		err = inlineSecret(pair, secretName, path)
	}
	if err != nil {
		return mistake(pair.Key, key, "cannot be used: "+err.Error())
	}
	return nil
}

func (f fitter) resolve(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Join(f.dir, path), nil
}

// inlineSecret turns NAME_file: path into NAME: the file's content.
func inlineSecret(pair *ast.MappingValueNode, name string, path *ast.StringNode) error {
	value, err := ReadSecret(path.Value)
	if err == nil && value == "" {
		return errors.New(path.Value + " is empty")
	}
	key := ast.String(pair.Key.GetToken())
	pair.Key, key.Value, path.Value = key, name, string(value)
	return err
}

// scalars are the types that have a spelling of their own.
var scalars = map[reflect.Type]struct {
	want  string
	parse func(string) error
}{
	reflect.TypeFor[time.Duration](): {"a duration in whole numbers with units, such as 500ms, 30s, 1m30s or 30d", onlyError(model.ParseDuration)},
	reflect.TypeFor[netip.Prefix]():  {"a network, such as 10.0.0.0/8 or 10.1.2.3/32", onlyError(netip.ParsePrefix)},
	reflect.TypeFor[slog.Level]():    {"debug, info, warn or error", func(s string) error { return new(slog.Level).UnmarshalText([]byte(s)) }},
}

func onlyError[T any](parse func(string) (T, error)) func(string) error {
	return func(s string) error {
		_, err := parse(s)
		return err
	}
}

var (
	variable = regexp.MustCompile(`\$\{(env:)?[A-Za-z_]\w*(:?-[^}]*)?\}|^\$\(?[A-Z_][A-Z0-9_]*\)?$`)
	// YAML reads 010 as 8.
	wholeNumber = regexp.MustCompile(`^[-+]?(0|[1-9][0-9_]*)$`)
)

func fitScalar(node ast.Node, text string, t reflect.Type, key string) error {
	if t == secretType && variable.MatchString(text) { // Its name would become the secret.
		return mistake(node, key, "names a variable, and those are not expanded; write the value, or use the key's _file form or its own variable")
	}
	var fits bool
	switch scalar, special := scalars[t]; {
	case special:
		fits = scalar.parse(text) == nil
	case t.Kind() == reflect.String:
		fits = true
	case t.Kind() == reflect.Bool:
		fits = node.Type() == ast.BoolType
	case t.Kind() == reflect.Int:
		fits = wholeNumber.MatchString(text)
	case t.Kind() == reflect.Float64:
		number, err := strconv.ParseFloat(text, 64)
		fits = err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
	}
	if !fits {
		return mistake(node, key, "must be "+describe(t))
	}
	return nil
}

func describe(t reflect.Type) string {
	if scalar, ok := scalars[t]; ok {
		return scalar.want
	}
	switch t.Kind() {
	case reflect.Struct:
		return "a group of `key: value` lines, from " + keysOf(t)
	case reflect.Map:
		return "a group of `name: value` lines"
	case reflect.Slice:
		return "a list: write [a, b], or start each item's line with a dash"
	case reflect.Bool:
		return "true or false, with no quotes"
	case reflect.Int:
		return "a whole number, with no leading zero"
	case reflect.Float64:
		return "a number, such as 0.5"
	default:
		return "text; put quotes around text that starts with [ or {"
	}
}

// suggest says what to write for a key that t lacks.
func suggest(t reflect.Type, parent, name string) string {
	if outer, inner, dotted := strings.Cut(name, "."); dotted && fieldsOf(t)[outer] != nil {
		return fmt.Sprintf("write `%s:`, and indent `%s:` on the next line", outer, inner)
	}
	return fmt.Sprintf("check its spelling and indentation: %s takes %s", cmp.Or(parent, "the top level"), keysOf(t))
}

// fieldsOf returns the type of each key of a struct.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		if tag := field.Tag.Get("yaml"); tag == ",inline" {
			maps.Copy(fields, fieldsOf(field.Type))
		} else if tag != "-" {
			fields[tag] = field.Type
		}
	}
	return fields
}

func keysOf(t reflect.Type) string { return strings.Join(slices.Sorted(maps.Keys(fieldsOf(t))), ", ") }

func join(parent, name string) string { return strings.TrimPrefix(parent+"."+name, ".") }

func mistake(node ast.Node, key, what string) error {
	return fmt.Errorf("line %d: %s %s", node.GetToken().Position.Line, cmp.Or(key, "the file"), what)
}
