package status

import (
	_ "embed" // for the style
	"fmt"
	"html"
	"strconv"
	"strings"
)

//go:embed page.css
var style string

// page builds the HTML without html/template. That package uses reflection in a way that
// makes the linker keep every method of client-go, which costs each replica memory.
type page struct{ strings.Builder }

// markup is trusted HTML from this file. A string variable doesn't convert to it
// implicitly, so a source's text can't be passed as markup by mistake.
type markup string

// add writes markup, and escapes the texts that it takes for each %s.
func (p *page) add(format markup, texts ...string) {
	escaped := make([]any, len(texts))
	for i, text := range texts {
		escaped[i] = html.EscapeString(text)
	}
	fmt.Fprintf(p, string(format)+"\n", escaped...)
}

func renderPage(v view) string {
	var p page
	p.add(`<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">`)
	p.add(`<meta name="viewport" content="width=device-width, initial-scale=1"><title>%s</title>`, v.Title)
	p.WriteString("<style>\n" + style + "</style></head><body>\n")
	p.add(`<h1>%s</h1><p>%s <a href="?format=json">As JSON</a></p>`, v.Title, v.Summary)

	p.add(`<h2>Sources</h2><div><table><thead><tr><th>Source</th><th>State</th><th>For</th><th>Reason</th></tr></thead><tbody>`)
	for _, s := range v.Sources {
		p.add(`<tr><td>%s</td><td class="%s">%s</td><td>%s</td><td>%s`, s.Name, class(s.Healthy), s.State, s.Age, s.Reason)
		for _, warning := range s.Warnings {
			p.add(`<p class="warning">Warning: %s</p>`, warning)
		}
		p.add(`</td></tr>`)
	}
	p.add(`</tbody></table></div>`)

	if len(v.Services) > 0 {
		p.add(`<h2>Services</h2><div><table><thead><tr><th>Service</th><th>Controller</th><th>Origin</th>`)
		p.add(`<th class="number">Ready</th><th>State</th><th>Reason</th></tr></thead><tbody>`)
		for _, s := range v.Services {
			p.add(`<tr><td>%s</td><td>%s</td><td>%s</td><td class="number">%s</td><td class="%s">%s</td><td>%s</td></tr>`,
				s.Service, s.Controller, s.Origin, strconv.Itoa(s.ReadyEndpoints), class(s.Synced), string(s.State), s.Reason)
		}
		p.add(`</tbody></table></div>`)
	}
	p.add(`</body></html>`)
	return p.String()
}

func class(good bool) string {
	if good {
		return "good"
	}
	return "bad"
}
