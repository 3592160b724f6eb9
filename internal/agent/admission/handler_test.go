package admission

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/decide"
)

var policy = fstest.MapFS{
	"cluster/note/rule.rego": {Data: []byte(`# METADATA
# title: No notes
# custom: {id: note, kinds: [ConfigMap], fix: Remove it.}
package remit.cluster.note

violation contains {"msg": input.review.object.data.note, "path": ["data", "note"]}

violation contains {"msg": "never"} if {
	input.review.object.data.slow
	some a in numbers.range(1, 10000)
	some b in numbers.range(1, 10000)
	a + b < 0
}
`)},
}

func handler(t *testing.T, options decide.Options) *Handler {
	t.Helper()
	compiled, report := bundles.Compile(policy)
	if compiled == nil {
		t.Fatalf("%+v", report.Problems)
	}
	j := decide.New(compiled.Bundle(bundles.GateCluster), options)
	return &Handler{Judge: func() *decide.Judge { return j }, OnResult: func(Result) {}}
}

func configMap(metadata, data string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c", "namespace": "shop"%s}, "data": {%s}}`, metadata, data)
}

func ask(operation, old, object string) string {
	return fmt.Sprintf(`{"request": {"uid": "u", "kind": {"version": "v1", "kind": "ConfigMap"}, "operation": %q, "oldObject": %s, "object": %s}}`, operation, old, object)
}

func post(t *testing.T, h *Handler, body string) (int, *response) {
	t.Helper()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/validate", strings.NewReader(body)))
	var answer review
	if w.Code == http.StatusOK {
		if err := json.Unmarshal(w.Body.Bytes(), &answer); err != nil || answer.Response.UID != "u" {
			t.Fatalf("malformed answer %s: %v", w.Body, err)
		}
	}
	return w.Code, answer.Response
}

func TestADenialIsSafeForAForcingReconciler(t *testing.T) {
	_, answer := post(t, handler(t, decide.Options{}), ask("CREATE", "null", configMap("", `"note": "field is immutable: map[a:b]"`)))
	if s := answer.Status; answer.Allowed || s.Code != http.StatusForbidden || s.Reason != "Forbidden" || !strings.Contains(s.Message, "field is-immutable: map [a:b]") {
		t.Errorf("got %+v", s)
	}
}

func TestDeleteIsOptIn(t *testing.T) {
	if _, answer := post(t, handler(t, decide.Options{}), ask("DELETE", configMap("", `"note": "x"`), "null")); !answer.Allowed {
		t.Errorf("got %+v", answer.Status)
	}
}

func TestARulePastItsBudgetObeysTheFailurePolicy(t *testing.T) {
	for _, open := range []bool{false, true} {
		_, answer := post(t, handler(t, decide.Options{RuleBudget: time.Millisecond, FailOpen: open}), ask("CREATE", "null", configMap("", `"slow": "yes"`)))
		if text := fmt.Sprint(answer.Status, answer.Warnings); answer.Allowed != open || !strings.Contains(text, "rule note could not judge ConfigMap shop/c") {
			t.Errorf("failing open is %t: allowed is %t, with %s", open, answer.Allowed, text)
		}
	}
}

func TestWithoutAPolicy(t *testing.T) {
	h := &Handler{Judge: func() *decide.Judge { return nil }, OnResult: func(Result) {}}
	const deleting = `, "deletionTimestamp": "2030-01-01T00:00:00Z"`
	held := configMap(deleting+`, "finalizers": ["a"]`, "")
	for _, tc := range []struct {
		name, body string
		want       int
	}{
		{"a write is an outage", ask("CREATE", "null", configMap("", "")), http.StatusServiceUnavailable},
		{"a deletion can finish", ask("UPDATE", held, configMap(deleting, "")), http.StatusOK},
		{"but not smuggle in a change", ask("UPDATE", held, configMap(deleting, `"note": "x"`)), http.StatusServiceUnavailable},
		{"no JSON", "hello", http.StatusBadRequest},
		{"no request", "{}", http.StatusBadRequest},
		{"no object", ask("CREATE", "null", "null"), http.StatusBadRequest},
		{"too large", strings.Repeat(" ", maxReviewBytes+1), http.StatusRequestEntityTooLarge},
	} {
		if code, answer := post(t, h, tc.body); code != tc.want || (answer != nil && !answer.Allowed) {
			t.Errorf("%s: got status %d, want %d", tc.name, code, tc.want)
		}
	}
}
