package slack

import (
	"bufio"
	"html"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	table "github.com/yuin/goldmark/extension/ast"
	mdhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
)

// linkAside matches a link that stands alone in brackets, and means nothing once it is not a link.
const linkAside = ` \(\[[^\]]*\]\([^)\s]*\)\)`

// fromMarkdown rewrites Markdown in Slack's own markup, as the texts of sections. It keeps no link:
// some come from alerts, and a few of a source's long ones would crowd out the text.
func fromMarkdown(markdown string) []string {
	c := &converter{source: regexp.MustCompile(linkAside).ReplaceAll([]byte(markdown), nil)}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(c.source))
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // The visitor never fails.
		if entering {
			return c.enter(n), nil
		}
		c.leave(n)
		return ast.WalkContinue, nil
	})
	return c.finish()
}

type converter struct {
	pages
	source []byte
}

func (c *converter) enter(n ast.Node) ast.WalkStatus {
	c.markup(mark(n))
	switch n := n.(type) {
	case *ast.Text:
		c.text(c.literal(n))
		if n.SoftLineBreak() || n.HardLineBreak() {
			c.endLine()
		}
	case *ast.AutoLink:
		c.text(string(n.Label(c.source)))
	case *ast.RawHTML:
		c.text(string(n.Segments.Value(c.source)))
	case *ast.CodeBlock, *ast.FencedCodeBlock, *ast.HTMLBlock:
		for l := range strings.Lines(string(n.Lines().Value(c.source))) {
			c.text(l)
			c.endLine()
		}
	case *ast.ListItem, *table.TableRow:
		c.markup("• ")
	case *table.TableHeader:
		return ast.WalkSkipChildren // Slack has no columns for it to head.
	case *table.TableCell:
		if n.PreviousSibling() != nil && n.HasChildren() {
			c.markup(" · ")
		}
	}
	return ast.WalkContinue
}

func (c *converter) leave(n ast.Node) {
	c.markup(mark(n))
	switch n.(type) {
	case *ast.Heading:
		c.endLine()
		return
	case *ast.Paragraph, *ast.TextBlock, *table.TableRow:
		c.endLine()
	}
	if n.Parent() != nil && n.Parent().Kind() == ast.KindDocument {
		c.endLine()
	}
}

// mark is what stands on both sides of a node.
func mark(n ast.Node) string {
	switch n := n.(type) {
	case *ast.Heading:
		return "*"
	case *ast.CodeSpan:
		return "`"
	case *ast.Emphasis:
		if n.Level == 1 {
			return "_"
		}
		return "*"
	}
	return ""
}

func (c *converter) literal(n *ast.Text) string {
	if n.IsRaw() {
		return string(n.Value(c.source))
	}
	return unescapeMarkdown(n.Value(c.source))
}

// unescapeMarkdown resolves backslashes and entities. Goldmark does both in one pass only on the way to HTML.
func unescapeMarkdown(source []byte) string {
	var out strings.Builder
	w := bufio.NewWriterSize(&out, len(source)+1)
	mdhtml.DefaultWriter.Write(w, source)
	w.Flush()
	return html.UnescapeString(out.String())
}
