package server

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/store"
)

const guiltyCommit = "9c41f0be7a2d4e6f8b1c3d5e7f9a0b2c4d6e8f01"

// refusal returns an open denial of a Deployment in the namespace of its team, from cluster and rule pairs.
func refusal(id, team, name string, opened time.Time, clustersAndRules ...string) api.Denial {
	d := api.Denial{
		ID: id, State: api.DenialOpen, Severity: api.SeverityRefused, DeniedBy: api.DeniedByRemit, Opened: opened, LastSeen: opened,
		Object: bundles.ObjectRef{Kind: "Deployment", Namespace: "legacy", Name: name}, Attribution: api.Attribution{Cause: api.CauseUnknown},
	}
	if team != "" {
		d.Teams, d.Object.Namespace = []string{team}, team
	}
	for i := 0; i < len(clustersAndRules); i += 2 {
		v := api.Violation{Rule: clustersAndRules[i+1], Field: "spec.template.spec", Message: "it is not allowed", Fix: "Take it out."}
		d.Violations = append(d.Violations, api.LocatedViolation{Violation: v})
		d.Sightings = append(d.Sightings, api.Sighting{Cluster: clustersAndRules[i], Kind: api.SightingApply, Unit: &apps, Violations: []api.Violation{v}, FirstSeen: opened, LastSeen: opened})
	}
	return d
}

// fillPages stores three open refusals and 60 resolved warnings, two on each of the last 30 days.
func (r *rig) fillPages() {
	now := time.Now()
	blamed := refusal("k3x9q2m7d4wa", "shop", "api", now.Add(-time.Minute), "prod", "no-host-network", "eu", "no-privileged")
	blamed.Sightings[0].DenialID = "remit-0a1b2c3d4e5f"
	blamed.Attribution = api.Attribution{Cause: api.CausePullRequest, Repository: "git.example.com/acme/gitops", Branch: "main", Commit: &api.Commit{
		ID: guiltyCommit, Pull: &api.PullRequest{Number: 412, Title: "Use the node's <b>resolver</b>", Author: "alice"},
	}}
	blamed.Proposal = &api.Proposal{State: api.ProposalClosed, Number: 413, URL: "https://git.example.com/acme/gitops/pulls/413"}
	foreign := refusal("gggggggggggg", "search", "api_gateway", now.Add(-2*time.Minute), "prod", "require-labels/check team")
	foreign.DeniedBy = api.DeniedByKyverno
	denials := []api.Denial{blamed, foreign, refusal("hhhhhhhhhhhh", "", "reports", now.Add(-3*time.Minute), "eu", "no-host-network")}
	for i := range 60 {
		opened := now.Truncate(24 * time.Hour).Add(-time.Duration(i/2) * 24 * time.Hour)
		d := refusal(fmt.Sprintf("old%09d", i), []string{"search", "shop"}[i%2], fmt.Sprint("worker-", i), opened, "prod", "resources-required")
		d.State, d.Severity, d.Sightings[0].Kind = api.DenialResolved, api.SeverityWarning, api.SightingStored
		d.Resolution = &api.Resolution{Outcome: api.OutcomeCleared, Time: opened.Add(time.Duration(min(i/2, i%5)) * 24 * time.Hour), Explanation: "An audit found it clean."}
		d.Sightings[0].Ended = &api.Evidence{Time: d.Resolution.Time}
		denials = append(denials, d)
	}
	check(r.t, r.db.UpdateDenials(r.t.Context(), func(tx *store.Tx) error {
		for _, d := range denials {
			check(r.t, tx.PutRecord(r.t.Context(), store.Record{Denial: d}))
		}
		return nil
	}))
}

func (r *rig) addBuild(outcome api.BuildOutcome, commit string, at time.Time) {
	build := store.Build{Fingerprint: commit, Build: api.Build{Channel: "stable", Commit: commit, Outcome: outcome, Time: at}}
	if outcome == api.BuildFailed {
		build.Problems = []diag.Problem{{Position: diag.Position{File: "cluster/" + commit + ".rego", Line: 6}, Message: "unexpected end of file"}}
	}
	check(r.t, r.db.Update(r.t.Context(), func(tx *store.Tx) error { return tx.AddBuild(r.t.Context(), build) }))
}

var markup = regexp.MustCompile(`<[^>]*>`)

// reads expects a page's status, and each text on it. A text that starts with ! must not be there.
func (r *rig) reads(path string, status int, texts ...string) {
	r.t.Helper()
	got := r.request(http.MethodGet, path, "", "Accept: text/html")
	if got.status != status || !strings.HasPrefix(got.header.Get("Content-Type"), "text/html") {
		r.t.Errorf("%s: %d %s", path, got.status, got.body)
		return
	}
	page := strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(got.body, " "))), " ")
	for _, text := range texts {
		if unwanted, absent := strings.CutPrefix(text, "!"); strings.Contains(page, unwanted) == absent {
			r.t.Errorf("%s: want %q in: %s", path, text, page)
		}
	}
}

func TestSearchAndFiltersFindWhatWasMeant(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{AnonymousRead: true})
	r.fillPages()
	search := func(text string) string { return "search=" + url.QueryEscape(text) }
	for query, want := range map[string]string{
		search("  K3X9Q2M7D4WA. "):       "api",
		search("(remit-0A1B2C3D4E5F):"):  "api",
		search("0a1b2c3d4e5f"):           "api",
		search("`k3x9q2m7d4wa`\u200b\n"): "api",
		search(`admission webhook "remit" denied the request: remit-0a1b2c3d4e5f: Deployment`): "api",
		search("https://remit.example.com/denials/k3x9q2m7d4wa/?from=chat"):                    "api",
		search("https://git.example.com/acme/gitops/pulls/412#issuecomment-9"):                 "api",
		search("#412"):                       "api",
		search(guiltyCommit[:8]):             "api",
		search("main@sha1:" + guiltyCommit):  "api",
		search("Deployment/shop/API"):        "api",
		search("api"):                        "api api_gateway",
		search("i_g"):                        "api_gateway",
		search("a_i"):                        "",
		search("a%i"):                        "",
		search("..."):                        "",
		search("api\x00\xff' OR 1=1 --"):     "",
		search("reports no-host-network"):    "reports",
		"state=Open&team=Shop":               "api",
		"state=open&team=shop+":              "api",
		"team=No+team":                       "reports",
		"author=+Alice":                      "api",
		"cluster=eu&rule=no-host-network":    "reports",
		"cluster=PROD&rule=no-host-network":  "api",
		"cluster=prod&rule=no-privileged":    "",
		"cause=Pull-Request&namespace=Shop+": "api",
	} {
		var list api.DenialList
		check(t, r.api("").Do(t.Context(), http.MethodGet, api.DenialsPath+"?"+query, nil, &list))
		var names []string
		for _, d := range list.Denials {
			names = append(names, d.Object.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s finds %q, want %q", query, got, want)
		}
	}
	if d, err := r.api("").Denial(t.Context(), " REMIT-0A1B2C3D4E5F."); err != nil || d.ID != "k3x9q2m7d4wa" {
		t.Errorf("a pasted id gives %q, %v", d.ID, err)
	}
}

func TestPagesCountAndSayWhereTheReaderIs(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{AnonymousRead: true})
	r.fillPages()
	r.reads("/denials", 200, "1–50 of 63 denials", "Older", "!Newer", "eu: no-privileged prod: no-host-network")
	r.reads("/denials?offset=50", 200, "51–63 of 63 denials", "Newer", "!Older")
	r.reads("/denials?offset=500", 200, "51–63 of 63 denials")
	r.reads("/denials?team=Shop+&cause=pull-request", 200, "cause: pull-request × team: shop × Clear all", "1 denial", "!No denial on record has")
	r.reads("/denials?team=shpo", 200, "No denial on record has the team “shpo”", "No denial matches")
	r.reads("/denials?search=K3X9Q2M7D4WA.", 200, "In each cluster", "#413 was closed without a merge", "Use the node's <b>resolver</b>")
	r.reads("/denials?cause=weather", 400, `"weather" is not a cause`)
	r.reads("/rules", 200, "no-host-network 2 open 0 0", "resources-required 0 0 60 resolved")
	r.reads("/rules/require-labels%2Fcheck%20team", 200, "known only from its denials", "1 refused, 0 warnings, 0 resolved", "Deployment search/api_gateway")
	r.reads("/rules/nothing", 404, "no such rule")
	r.reads("/trends?period=90d", 200, "63 opened", "60 resolved", "!more are not shown")
	r.reads("/trends?period=90d&team=shop&rule=resources-required", 200, "30 opened", "30 resolved", "!No team 0")
	r.reads("/trends?period=7d&rule=no-host-network", 200, "2 opened", "0 resolved", "by the day")
	r.reads("/trends?period=24h&rule=nothing", 200, "No denial on record was opened or resolved")
	r.reads("/trends?period=1y", 400, "no such period")
}

func TestAWrongAddressIsAPageForPeopleAndJSONForPrograms(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{AnonymousRead: true})
	r.reads("/denials/", 200, "No denial is on record")
	r.reads("/fleet/", 200, "No agent or OPA has reported yet")
	r.reads("/denails", 404, "There is no page at this address")
	r.reads("/denials/%3Cimg%20src=x%3E", 404, "There is no such record")
	for _, request := range [][2]string{{"GET", "/api/v1/nothing"}, {"GET", "/bundles/stable"}, {"POST", "/nothing"}} {
		if got := r.request(request[0], request[1], ""); got.status != 404 || !strings.HasPrefix(got.body, `{"error":`) {
			t.Errorf("%s: %d %s", request, got.status, got.body)
		}
	}

	closed := startForUploads(t, Config{})
	closed.addBuild(api.BuildFailed, "bad", time.Now())
	closed.reads("/fleet", 401, "as the password", "!does not build")
	closed.reads("/nothing", 404, "!does not build")
}

func TestAFailingBuildShowsAtTheTopOnce(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{AnonymousRead: true})
	r.addBuild(api.BuildFailed, "abandoned", time.Now().Add(-time.Hour))
	r.reads("/", 200, "!does not build")
	r.addBuild(api.BuildFailed, "newest", time.Now())
	r.reads("/", 200, "The policy for stable does not build at newest", "See why")
	if page := r.request(http.MethodGet, "/releases", "").body; strings.Count(page, "cluster/newest.rego") != 1 || strings.Index(page, "cluster/newest.rego") > strings.Index(page, "<h1>") {
		t.Errorf("the failure should be told once, above the title:\n%s", page)
	}
	r.addBuild(api.BuildUnchanged, "mended", time.Now())
	r.reads("/releases", 200, "!does not build", "Earlier failed builds", "cluster/newest.rego:6")
}
