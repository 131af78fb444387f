//go:build real

package console

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/test/programs"
)

const patience = 90 * time.Second

// browser is a tab of Chromium. A script error or a breach of the content security policy fails the test.
type browser struct {
	t   *testing.T
	tab context.Context
}

func browse(t *testing.T) *browser {
	b := &browser{t, programs.StartChromium(t)}
	ctx, stop := context.WithCancel(b.tab)
	messages, faults := chromedp.Console(ctx), make(chan []string)
	go func() {
		var found []string
		for m, err := range messages {
			if err == nil && (m.Type == chromedp.ConsoleException || strings.Contains(m.Text, "Content Security Policy")) {
				found = append(found, m.Text)
			}
		}
		faults <- found
	}()
	t.Cleanup(func() {
		stop()
		require.Empty(t, <-faults)
	})
	b.look(1440, 900, "light")
	return b
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}

func eval[T any](b *browser, script string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

func (b *browser) look(width, height int64, theme string) {
	run(b, chromedp.EmulateViewport(width, height))
	_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}, {Name: "prefers-reduced-motion", Value: "reduce"}},
	})
	require.NoError(b.t, err)
}

func (b *browser) open(address string) { b.t.Helper(); run(b, chromedp.Navigate(address)) }

// await waits for a script's condition, through any navigation.
func (b *browser) await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if met, _ := chromedp.Run(b.tab, chromedp.Evaluate[bool](`document.readyState == "complete" && Boolean(`+condition+`)`)); met {
			return
		}
	}
	require.FailNow(b.t, "never true: "+condition, eval[string](b, "document.body.innerText"))
}

func element(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

func (b *browser) see(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s?.checkVisibility() && %[1]s.innerText.includes(%q)", element(selector), text))
}

// click uses the mouse, once the element can take it.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.await(element(selector+":not(:disabled)") + "?.checkVisibility()")
	at := eval[[2]float64](b, `(e => { e.scrollIntoView({block: "center"}); const r = e.getBoundingClientRect(); return [r.x + r.width/2, r.y + r.height/2] })(`+element(selector)+`)`)
	run(b, chromedp.MouseClickXY(at[0], at[1]))
}

// write types on the keyboard, where "\r" is Enter.
func (b *browser) write(selector, keys string) {
	b.t.Helper()
	b.await(fmt.Sprintf("(%s?.focus(), %[1]s == document.activeElement)", element(selector)))
	run(b, chromedp.KeyEvent(keys))
}

// signIn opens a page that asks for a token, and gives it one.
func (b *browser) signIn(address, token string) {
	b.t.Helper()
	b.open(address)
	b.write("#token", token+"\r")
	b.await(element("#app"))
}
