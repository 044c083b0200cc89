package libraries_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/slack-go/slack"
	twilio "github.com/twilio/twilio-go/client"

	"github.com/resilgen/resilgen/tests/internal/treatment"
)

func TestErrorsOfSlack(t *testing.T) {
	expectReplies(t, func(url string) error {
		client := slack.New("dummy", slack.OptionAPIURL(url+"/"), slack.OptionHTTPClient(direct()))
		return treatment.Err(client.GetUserInfoContext(t.Context(), "a"))
	}, map[string]reply{
		"not found":     {200, `{"ok": false, "error": "user_not_found"}`, "", want{Class: answer, Cause: "not found"}},
		"Slack's fault": {200, `{"ok": false, "error": "internal_error"}`, "", want{Class: failure, Cause: "slack.SlackErrorResponse"}},
		"throttled":     {429, "", "30", want{Class: failure, Cause: "*slack.RateLimitedError", Wait: 30 * time.Second}},
		"unavailable":   {503, "<html>", "", want{Class: failure, Cause: "status 503"}},
	})
}

func TestErrorsOfTwilio(t *testing.T) {
	// Twilio's newer APIs have an error of their own.
	for version, status := range map[string]string{"": `"status"`, "v1.0": `"httpStatusCode"`} {
		t.Run(status, func(t *testing.T) {
			expectReplies(t, func(url string) error {
				client := twilio.Client{Credentials: twilio.NewCredentials("dummy", "dummy"), HTTPClient: direct()}
				return treatment.Err(client.SendRequest(http.MethodGet, url, nil, map[string]any{"X-Twilio-ApiVersion": version})) //nolint:bodyclose // An error comes with no response.
			}, map[string]reply{
				"not found":      {404, `{"code": 20404, ` + status + `: 404}`, "", want{Class: answer, Cause: "status 404"}},
				"throttled":      {429, `{"code": 20429, ` + status + `: 429}`, "", want{Class: failure, Cause: "status 429"}},
				"Twilio's fault": {500, `{"code": 20500, ` + status + `: 500}`, "", want{Class: failure, Cause: "status 500"}},
			})
		})
	}
}
