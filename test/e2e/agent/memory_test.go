//go:build e2e

package agent

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/internal/agent/webhook"
	"github.com/remit/remit/test/harness"
)

// podReview is the review of a Pod with that many containers, each of which breaks the shipped rules.
func podReview(name string, containers int) string {
	items := make([]string, containers)
	for i := range items {
		items[i] = fmt.Sprintf(`{"name":"c%05d","image":"%s:%d"}`, i, name, i)
	}
	return fmt.Sprintf(`{"request": {"uid": "u", "kind": {"version": "v1", "kind": "Pod"}, "operation": "CREATE", "namespace": "default", "name": %[1]q,
		"object": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %[1]q, "namespace": "default"}, "spec": {"containers": [%[2]s]}}}}`, name, strings.Join(items, ","))
}

// largeReviews sends 100 reviews of 850 KiB at once. The agent runs without GOMEMLIMIT, which would only help it.
func largeReviews(t *testing.T, w *world) {
	agent := w.start(t, "--policy", harness.Path(t, "rego"), "--audit-interval", "0")
	direct := &user{agent.URL, &http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}}
	defer direct.client.CloseIdleConnections()
	bodies := make([]string, 100)
	for i := range bodies {
		bodies[i] = podReview(fmt.Sprintf("p%02d", i), 23_200)
	}
	answers, waits := make([]answer, len(bodies)), make([]time.Duration, len(bodies))
	var sending sync.WaitGroup
	for i, body := range bodies {
		sending.Go(func() {
			began := time.Now()
			answers[i] = direct.do(http.MethodPost, webhook.Path, "application/json", body)
			waits[i] = time.Since(began)
		})
	}
	awaitMetric(t, agent, `decisions_total{decision="error"}`, 1)
	check(t, lacking(direct.do(http.MethodPost, webhook.Path, "application/json", podReview("small", 1)).text, "breaks rule"))
	sending.Wait()

	busy := 0
	for _, a := range answers {
		if a.code == http.StatusServiceUnavailable && strings.Contains(a.text, "too busy") {
			busy++
		} else if !strings.Contains(a.text, `"allowed":false`) && !strings.Contains(a.text, "could not judge") {
			t.Errorf("want a refusal with its reason, got status %d: %.300s", a.code, a.text)
		}
	}
	agent.Stop()
	peak := agent.PeakBytes()
	t.Logf("reviews of %d KiB: %d refused as busy, the last answer after %s, %d MiB at most", len(bodies[0])>>10, busy, slices.Max(waits), peak>>20)
	const shippedLimit = 1 << 30
	if peak > shippedLimit*3/4 {
		t.Errorf("the agent took %d MiB, which leaves too little of its limit for the inventory", peak>>20)
	}
}
