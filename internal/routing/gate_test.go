package routing

import (
	"strings"
	"testing"
	"time"
)

func TestGate(t *testing.T) {
	file := func(credentials, gate string) string {
		return "forges:\n  - kind: github\n    " + credentials + "\n    repositories:\n      - name: acme/gitops\n        gate: " + gate + "\n"
	}
	const token = "token: {env: TOKEN}"
	config, err := load(t, file("app: {id: 12, key: {file: app.pem}}", "{}"))
	if err != nil || config.Forges[0].Repositories[0].Gate.Period() != time.Minute {
		t.Fatalf("got %+v, %v", config, err)
	}
	for text, want := range map[string]string{
		file(token, ""):                                               "gate has no value",
		file(token, "{tag: }"):                                        "tag has no value",
		file(token, "{sweep: 1ms}"):                                   "sweep is under 100ms",
		file(token, "{sweeps: 1m}"):                                   `unknown key "sweeps"`,
		file(token, "{channel: Not Valid}"):                           "channel",
		file(token, "{branches: [release/*]}"):                        `"release/*" cannot be the name`,
		file(token, "{tag: {name: remit/main}}"):                      "the tag has no key",
		file(token, "{tag: {name: refs/tags/a, key: {file: a}}}"):     `"refs/tags/a" cannot be the name`,
		file("app: {id: 12}", "{}"):                                   "needs its id and its key",
		file(token+"\n    app: {id: 12, key: {file: app.pem}}", "{}"): "both a token and an App",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", text, err, want)
		}
	}
}
