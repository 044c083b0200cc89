package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func needTool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("RESILGEN_REQUIRE_TOOLS") == "1" {
		t.Fatalf("%s is not on PATH, and RESILGEN_REQUIRE_TOOLS=1", name)
	} else if err != nil {
		t.Skipf("%s is not on PATH; install Prometheus to run this test", name)
	}
	return path
}

// afterOutage serves the operations of a system whose breaker has opened.
func afterOutage(t *testing.T) *httptest.Server {
	t.Helper()
	s := startSystem(t, openWait+"1h")
	s.backend.become(down)
	for range 5 {
		s.expect(t, true)
	}
	server := httptest.NewServer(operations(s.reg))
	t.Cleanup(server.Close)
	return server
}

func fetch(t *testing.T, address string) string {
	t.Helper()
	resp, err := http.Get(address)
	must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(t, err)
	return string(body)
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), needTool(t, "promtool"), "check", "metrics")
	metrics := fetch(t, afterOutage(t).URL+"/metrics")
	if !strings.Contains(metrics, "resilience4j_circuitbreaker_state{") {
		t.Fatalf("no breaker in\n%s", metrics)
	}
	cmd.Stdin = strings.NewReader(metrics)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// startPrometheus returns the URL of a Prometheus on loopback that scrapes target.
func startPrometheus(t *testing.T, program, target string) string {
	t.Helper()
	dir := t.TempDir()
	config := filepath.Join(dir, "prometheus.yml")
	must(t, os.WriteFile(config, fmt.Appendf(nil,
		"scrape_configs: [{job_name: licensing, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", target), 0o600))
	cmd := exec.CommandContext(t.Context(), program,
		"--config.file="+config, "--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address=127.0.0.1:0")
	stderr, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The test's context has ended it by then.

	listening := regexp.MustCompile(`"Listening on".* address=(\S+)`)
	var log strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if m := listening.FindStringSubmatch(lines.Text()); m != nil {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return "http://" + m[1]
		}
		fmt.Fprintln(&log, lines.Text())
	}
	t.Fatalf("Prometheus ended:\n%s", &log)
	return ""
}

func TestPrometheusScrapesAndAnswers(t *testing.T) {
	t.Parallel() // Prometheus waits some seconds before its first scrape.
	program := needTool(t, "prometheus")
	prometheus := startPrometheus(t, program, afterOutage(t).Listener.Addr().String())
	const query = `sum by (name) (resilience4j_circuitbreaker_calls_seconds_count{kind="failed"})
		and on (name) resilience4j_circuitbreaker_state{state="open"} == 1`
	var body string
	for began := time.Now(); time.Since(began) < 2*time.Minute; time.Sleep(200 * time.Millisecond) {
		var answer struct {
			Data struct{ Result []json.RawMessage }
		}
		body = fetch(t, prometheus+"/api/v1/query?query="+url.QueryEscape(query))
		if json.Unmarshal([]byte(body), &answer) == nil && len(answer.Data.Result) > 0 {
			break
		}
	}
	if !regexp.MustCompile(`"result":\[\{"metric":\{"name":"organizationService"\},"value":\[[\d.]+,"9"\]\}\]`).MatchString(body) {
		t.Errorf("got %s, want the one open breaker with its 9 failures", body)
	}
}

func TestOnlyThisMachineMaySteer(t *testing.T) {
	handler := operations(startSystem(t).reg)
	for _, c := range []struct {
		peer, host string
		want       int
	}{
		{"127.0.0.1:5000", "localhost:8080", http.StatusOK},
		{"[::1]:5000", "[::1]:8080", http.StatusOK},
		{"127.0.0.1:5000", "rebound.test:8080", http.StatusForbidden},
		{"192.0.2.1:5000", "localhost:8080", http.StatusForbidden},
	} {
		req := httptest.NewRequest(http.MethodPost, "/actuator/circuitbreakers/organizationService", strings.NewReader(`{"updateState":"CLOSE"}`))
		req.Header.Set("Content-Type", "application/json")
		req.RemoteAddr, req.Host = c.peer, c.host
		answer := httptest.NewRecorder()
		if handler.ServeHTTP(answer, req); answer.Code != c.want {
			t.Errorf("from %s to %s: status %d, want %d", c.peer, c.host, answer.Code, c.want)
		}
	}
}

func TestServeDefaultsToLoopback(t *testing.T) {
	for address, want := range map[string]string{":8080": "127.0.0.1:8080", "0.0.0.0:80": "0.0.0.0:80"} {
		if got := onLoopback(address); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}
