package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"redoflow/internal/cli"
	"redoflow/internal/metrics/endpoint"
	"redoflow/internal/synth"
)

// sharedLog is a log that a test reads while it is written.
type sharedLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *sharedLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *sharedLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// withMetrics turns the endpoint on, at a free port.
var withMetrics = synth.Edits{"log-level": 3, "metrics.type": "prometheus", "metrics.bind": "127.0.0.1:0"}

// watched is a capture as its operator sees it: by its log and its endpoint.
type watched struct {
	t   *testing.T
	log *sharedLog
	// stop ends the capture, and wants the exit code wantCode.
	stop     func()
	wantCode int
}

// startWatched runs a configuration in this process.
func startWatched(t *testing.T, config string) *watched {
	ctx, cancel := context.WithCancel(context.Background())
	w, exited := &watched{t: t, log: new(sharedLog)}, make(chan int, 1)
	go func() { exited <- cli.Run(ctx, []string{"-f", config}, nil, io.Discard, w.log) }()
	w.stop = sync.OnceFunc(func() {
		cancel()
		if code := <-exited; code != w.wantCode || t.Failed() {
			t.Errorf("the capture ended with exit code %d:\n%s", code, w.log)
		}
	})
	t.Cleanup(w.stop)
	return w
}

func (w *watched) await(what string, done func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("waited in vain for %s", what)
		}
	}
}

// awaitLog waits until the log has said something that many times.
func (w *watched) awaitLog(times int, phrase string) {
	w.t.Helper()
	w.await(phrase, func() bool { return strings.Count(w.log.String(), phrase) >= times })
}

var endpointAddress = regexp.MustCompile(`serving metrics and health.*?(127\.0\.0\.1:\d+)`)

func (w *watched) get(path string) (code int, body []byte) {
	w.t.Helper()
	w.awaitLog(1, "serving metrics and health")
	found := endpointAddress.FindAllStringSubmatch(w.log.String(), -1)
	request, err := http.NewRequestWithContext(w.t.Context(), http.MethodGet, "http://"+found[len(found)-1][1]+path, http.NoBody)
	if err != nil {
		w.t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	return response.StatusCode, body
}

// scrape returns each series' value, by its name and labels as they are served.
func (w *watched) scrape() map[string]float64 {
	w.t.Helper()
	_, body := w.get("/metrics")
	values := map[string]float64{}
	for line := range strings.Lines(string(body)) {
		if at := strings.LastIndexByte(line, ' '); line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
			if err != nil {
				w.t.Fatal(err)
			}
			values[line[:at]] = value
		}
	}
	return values
}

// awaitSeries waits until the series have these values, all in one scrape.
func (w *watched) awaitSeries(want map[string]float64) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		got, wrong := w.scrape(), ""
		for name, value := range want {
			if have, ok := got[name]; !ok || have != value {
				wrong += "\n" + name + " is " + strconv.FormatFloat(have, 'f', -1, 64) + ", want " + strconv.FormatFloat(value, 'f', -1, 64)
			}
		}
		if wrong == "" {
			return
		} else if time.Now().After(deadline) {
			w.t.Fatal("wrong or missing:", wrong)
		}
	}
}

// awaitHealth waits until /healthz gives that status, as a stall or not, and returns its report.
func (w *watched) awaitHealth(status string, stalled bool) (report endpoint.Report) {
	w.t.Helper()
	w.await("the status "+status, func() bool {
		code, body := w.get("/healthz")
		report = endpoint.Report{}
		if err := json.Unmarshal(body, &report); err != nil || report.Stalled != (code == http.StatusServiceUnavailable) {
			w.t.Fatalf("%d %s: %v", code, body, err)
		}
		return string(report.Status) == status && report.Stalled == stalled
	})
	return report
}
