package openapi

import (
	"net/http"
	"reflect"

	"github.com/remit/remit/internal/api"
)

// operation describes one route. Who may call it is taken from the route itself.
type operation struct {
	method, path, id, summary string
	query                     []parameter
	request, response         reflect.Type
	status                    int    // Zero means 200.
	media                     string // Of a response that is not JSON.
}

type parameter struct{ name, kind, meaning string }

var (
	limit     = parameter{"limit", "integer", "How many to list: 50 by default, and at most 1000."}
	opaStatus = reflect.TypeFor[struct{}]()
)

const (
	bundlePath = "/bundles/:channel/:file"
	get, post  = http.MethodGet, http.MethodPost
)

var operations = []operation{
	{method: get, path: "/healthz", id: "alive", summary: "Says that the process runs.", media: "text/plain"},
	{method: get, path: "/readyz", id: "ready", summary: "Says that the server has something to serve.", media: "text/plain"},
	{method: get, path: "/metrics", id: "metrics", summary: "Gives Prometheus metrics.", media: "text/plain"},
	{method: get, path: Path, id: "describe", summary: "Gives this description.", media: "application/json"},
	{
		method: get, path: bundlePath, id: "pullBundle", media: "application/gzip",
		summary: "Gives cluster.tar.gz or forge.tar.gz by OPA's bundle protocol: If-None-Match gives 304, and Prefer: wait=SECONDS makes a long poll.",
	},
	{method: http.MethodHead, path: bundlePath, id: "peekBundle", summary: "Gives a bundle's headers."},
	{method: post, path: "/status", id: "reportOPA", summary: "Takes a stock OPA's status update.", request: opaStatus},
	{method: post, path: "/status/*", id: "reportOPAPartition", summary: "Takes a stock OPA's status update under a partition name.", request: opaStatus},

	{method: get, path: api.ChannelsPath, id: "listChannels", summary: "Lists each channel's newest release.", response: reflect.TypeFor[api.ReleaseList]()},
	{
		method: get, path: api.CommitPath, id: "getCommitStatus", response: reflect.TypeFor[api.CommitStatus](),
		summary: "Says whether a channel serves a commit of the policy: pending, served, failed or superseded.",
	},
	{
		method: get, path: api.ReleasesPath, id: "listReleases", summary: "Lists releases, newest first.", response: reflect.TypeFor[api.ReleaseList](),
		query: []parameter{limit, {"channel", "string", "Only this channel's."}},
	},
	{method: post, path: api.ReleasesPath, id: "publish", summary: "Takes a release that was signed elsewhere.", request: reflect.TypeFor[api.Upload](), response: reflect.TypeFor[api.Release]()},
	{method: post, path: api.ReissuesPath, id: "reissue", summary: "Promotes, rolls back or signs again.", request: reflect.TypeFor[api.Reissue](), response: reflect.TypeFor[api.Release]()},
	{method: get, path: api.ArchivesPath, id: "getArchives", summary: "Gives both bundles of any release.", response: reflect.TypeFor[api.Archives]()},
	{method: get, path: api.BuildsPath, id: "listBuilds", summary: "Lists builds, newest first.", query: []parameter{limit}, response: reflect.TypeFor[api.BuildList]()},
	{
		method: get, path: api.AuditPath, id: "listAudit", summary: "Lists who changed what, newest first.", response: reflect.TypeFor[api.AuditList](),
		query: []parameter{limit, {"before", "integer", "Only entries with a lower id."}},
	},

	{
		method: get, path: api.FleetPath, id: "getFleet", summary: "Says what each agent and stock OPA enforces.", response: reflect.TypeFor[api.Fleet](),
		query: []parameter{{"staleAfter", "string", "How long a silence makes a member stale, such as 3m."}},
	},
	{
		method: http.MethodDelete, path: api.FleetPath, id: "forgetMembers", summary: "Drops members that are gone for good.", response: reflect.TypeFor[api.Forgotten](),
		query: []parameter{{"cluster", "string", "The cluster."}, {"instance", "string", "One instance. Without it, all of the cluster's."}},
	},

	{
		method: post, path: api.WebhookPath, id: "takeWebhook", request: reflect.TypeFor[struct{}](), status: http.StatusAccepted,
		summary: "Takes a forge's webhook, signed with a gate's secret, as a hint of where to look.",
	},
	{
		method: get, path: api.StatementsPath, id: "listStatements", summary: "Lists the gate's signed statements on a branch, oldest first.", response: reflect.TypeFor[api.StatementList](),
		query: []parameter{
			{"repository", "string", "OWNER/NAME. It may be left out if only one has a gate."}, {"branch", "string", "The default branch, if left out."},
			{"from", "string", "Start at the statement that covers this commit."}, {"to", "string", "End at the statement that covers this commit."},
			{"after", "integer", "The value of next in the answer before."},
		},
	},

	{method: post, path: api.ReportsPath, id: "report", summary: "Takes an agent's heartbeat and events.", request: reflect.TypeFor[api.AgentReport](), status: http.StatusNoContent},
	{
		method: get, path: api.DenialsPath, id: "listDenials", summary: "Lists denials, newest first.", response: reflect.TypeFor[api.DenialList](),
		query: []parameter{
			limit, {"offset", "integer", "How many to leave out first."}, {"state", "string", "open or resolved."}, {"severity", "string", "refused or warning."},
			{"cause", "string", "pull-request, direct-push, policy-change, bypassed-git, unknown or pending."},
			{"team", "string", "A team, or - for none."}, {"cluster", "string", "A cluster that reported it."}, {"rule", "string", "A rule that is broken."},
			{"namespace", "string", "The object's namespace."}, {"author", "string", "The login that opened the pull request, or pushed the commit."},
			{"search", "string", "A denial's or a refusal's id, or words that must all be found: a part of the object's name, a rule, a commit or a pull request's number."},
			{"since", "string", "Opened at or after this RFC 3339 time."},
		},
	},
	{method: get, path: api.DenialsPath + "/:id", id: "getDenial", summary: "Gives a denial, by its id or the one in a refusal's text.", response: reflect.TypeFor[api.Denial]()},

	{
		method: get, path: api.DeadLettersPath, id: "listDeadLetters", summary: "Lists the events and deliveries that were set aside, newest first.",
		query: []parameter{limit}, response: reflect.TypeFor[api.DeadLetterList](),
	},
	{
		method: post, path: api.DeadLettersPath + "/:id/retry", id: "retryDeadLetter", summary: "Queues a dead letter again. The id all means every one.",
		response: reflect.TypeFor[api.DeadLettersChanged](),
	},
	{
		method: http.MethodDelete, path: api.DeadLettersPath + "/:id", id: "discardDeadLetter", summary: "Drops a dead letter. The id all means every one.",
		response: reflect.TypeFor[api.DeadLettersChanged](),
	},
}
