package status

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/controller/core/report"
)

// Handler serves a status as a page to a browser and as JSON to all others.
// ?format=html or ?format=json overrides the choice.
func Handler(read func() report.Status) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		var err error
		if format := r.URL.Query().Get("format"); format == "html" || format != "json" && strings.Contains(r.Header.Get("Accept"), "text/html") {
			header.Set("Content-Type", "text/html; charset=utf-8")
			header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
			_, err = io.WriteString(w, renderPage(newView(read(), time.Now())))
		} else {
			header.Set("Content-Type", "application/json")
			err = json.NewEncoder(w).Encode(read())
		}
		if err != nil {
			klog.V(2).InfoS("Can't send the status", "reason", err)
		}
	})
}
