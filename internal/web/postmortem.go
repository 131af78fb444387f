package web

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/a-h/templ"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/agent99/agent99/internal/incident"
)

func (c *console) showPostmortem(w http.ResponseWriter, r *http.Request, id incident.ID) error {
	v, err := c.view(r, id, "/postmortem", 0, 1)
	if err != nil {
		return err
	}
	return c.show(w, r, postmortemPage(v))
}

func (c *console) downloadPostmortem(w http.ResponseWriter, r *http.Request, id incident.ID) error {
	inc, err := c.store.Incident(r.Context(), id, 0)
	if err != nil {
		return err
	}
	if inc.Postmortem == "" {
		return fmt.Errorf("%w: %s has not ended", incident.ErrConflict, id)
	}
	w.Header().Set("Content-Type", "text/markdown; charset=utf-8")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s-postmortem.md"`, id))
	_, _ = io.WriteString(w, inc.Postmortem) // The client has gone if this fails.
	return nil
}

// markdown renders a document without its title, which the page has already. Raw HTML is left out
// by goldmark, and images and links that are not to the web are left out here.
func markdown(document string) templ.Component {
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		md, source := goldmark.New(goldmark.WithExtensions(extension.Table)), []byte(document)
		root := md.Parser().Parse(text.NewReader(source))
		var unwanted []ast.Node
		_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // The walker returns no error.
			if entering && !wanted(n) {
				unwanted = append(unwanted, n)
			}
			return ast.WalkContinue, nil
		})
		for _, n := range unwanted {
			n.Parent().RemoveChild(n.Parent(), n)
		}
		return md.Renderer().Render(w, source, root)
	})
}

func wanted(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.Image, *ast.AutoLink:
		return false
	case *ast.Heading:
		return n.Level > 1
	case *ast.Link:
		return onWeb(string(n.Destination))
	}
	return true
}
