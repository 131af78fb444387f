package web

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"sync"
)

//go:embed static
var assets embed.FS

// assetVersion changes with any asset, so that browsers may keep them for good.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(assets, "static/*") // Embedded files always read.
	for _, name := range names {
		content, _ := assets.ReadFile(name)
		sum.Write(content)
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
})

func asset(name string) string { return "/static/" + name + "?v=" + assetVersion() }

func serveAsset(w http.ResponseWriter, r *http.Request) error {
	// During an upgrade, a page from one replica may ask another for a version that it lacks.
	if r.Form.Get("v") == assetVersion() {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, assets, "static/"+r.PathValue("file"))
	return nil
}
