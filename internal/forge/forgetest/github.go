package forgetest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

const githubRefusal = "Resource not accessible by integration"

// githubRoutes is the REST API as Enterprise Server serves it, at version 2022-11-28.
func (f *Fake) githubRoutes() http.Handler {
	const repo = " /api/v3/repos/" + Repo
	mux := http.NewServeMux()
	mux.HandleFunc("GET"+repo, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, object{"id": 1, "full_name": Repo, "default_branch": "main"})
	})
	mux.HandleFunc("GET"+repo+"/git/ref/heads/{branch...}", func(w http.ResponseWriter, r *http.Request) {
		if tip := f.tips[r.PathValue("branch")]; tip != "" {
			reply(w, http.StatusOK, object{"object": object{"type": "commit", "sha": tip}})
		} else {
			refuse(w, http.StatusNotFound, "Not Found")
		}
	})
	mux.HandleFunc("GET"+repo+"/pulls/{number}", f.withPull(func(w http.ResponseWriter, _ *http.Request, p *pull) {
		reply(w, http.StatusOK, f.githubPull(p))
	}))
	mux.HandleFunc("POST"+repo+"/pulls", f.proposal("head", "base", "body", f.githubPull))
	mux.HandleFunc("PATCH"+repo+"/pulls/{number}", f.closing("state", "closed", f.githubPull))
	mux.HandleFunc("GET"+repo+"/pulls", f.openPulls(f.githubPull))
	mux.HandleFunc("GET"+repo+"/commits/{sha}/pulls", f.relatedPulls(f.githubPull))
	mux.HandleFunc("GET"+repo+"/pulls/{number}/reviews", f.withPull(f.githubReviews))
	mux.HandleFunc("GET"+repo+"/issues/{number}/timeline", f.withPull(f.githubTimeline))
	mux.HandleFunc("GET"+repo+"/activity", f.githubActivity)
	f.githubAppRoutes(mux)
	mux.HandleFunc("GET"+repo+"/commits/{sha}/statuses", f.githubStatuses)
	mux.HandleFunc("POST"+repo+"/statuses/{sha}", f.githubStatus)
	mux.HandleFunc("GET"+repo+"/issues/{number}/comments", f.withPull(func(w http.ResponseWriter, r *http.Request, p *pull) {
		f.replyPage(w, r, "page", f.commentsOn(p, githubComment))
	}))
	mux.HandleFunc("POST"+repo+"/issues/{number}/comments", f.writeComment(65536, githubComment))
	mux.HandleFunc("PATCH"+repo+"/issues/comments/{id}", f.writeComment(65536, githubComment))
	mux.HandleFunc("GET /api/v3/user", needsFullToken(http.StatusForbidden, githubRefusal, func(w http.ResponseWriter, r *http.Request) {
		if token(r) != fullToken {
			refuse(w, http.StatusForbidden, githubRefusal)
			return
		}
		reply(w, http.StatusOK, githubUser(f.account(Bot)))
	}))
	mux.HandleFunc("GET /api/v3/orgs/"+Org+"/teams", needsFullToken(http.StatusForbidden, githubRefusal, f.listTeams("slug")))
	mux.HandleFunc("GET /api/v3/orgs/"+Org+"/teams/{team}/members", needsFullToken(http.StatusNotFound, "Not Found", f.listMembers("", githubUser)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-GitHub-Api-Version") != "2022-11-28" { // A later one drops merge_commit_sha.
			refuse(w, http.StatusBadRequest, "Unsupported API version")
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func githubUser(a *account) object {
	if a.deleted {
		return nil
	}
	return object{"id": a.id, "login": a.login, "type": "User"}
}

func githubComment(c *comment) object {
	return object{"id": c.id, "user": githubUser(c.by), "body": c.body}
}

func (f *Fake) githubPull(p *pull) object {
	repo := object{"id": 1, "full_name": Repo}
	state := "closed"
	if p.open() {
		state = "open"
	}
	return object{
		"state": state, "updated_at": p.updated,
		"number": p.number, "html_url": f.url + "/" + Repo + "/pull/1", "user": githubUser(p.author),
		"title": cmp.Or(p.title, PullTitle), "body": orNull(p.body), "labels": []object{},
		"head":      object{"ref": p.source, "sha": p.head(), "repo": repo},
		"base":      object{"ref": p.target, "sha": cmp.Or(p.mergedOntoTip, f.tips[p.target]), "repo": repo},
		"merged_at": orNull(p.mergedAt),
		// An open pull request has a test merge here.
		"merge_commit_sha": cmp.Or(p.mergeCommit, strings.Repeat("d", 40)),
	}
}

func (f *Fake) githubReviews(w http.ResponseWriter, r *http.Request, p *pull) {
	states := map[Verdict]string{Approve: "APPROVED", RequestChanges: "CHANGES_REQUESTED", OnlyComment: "COMMENTED", Dismiss: "DISMISSED"}
	var reviews []object
	for i, review := range p.reviews {
		// The worst case: every push is a rebase after which GitHub moves the review to the new head.
		reviews = append(reviews, object{"id": i + 1, "user": githubUser(review.by), "state": states[review.verdict], "commit_id": p.head(), "submitted_at": review.at})
	}
	f.replyPage(w, r, "page", append(reviews, object{"id": 999, "user": githubUser(p.author), "state": "PENDING", "commit_id": nil}))
}

func (f *Fake) githubTimeline(w http.ResponseWriter, r *http.Request, p *pull) {
	events := []object{{"event": "committed", "sha": p.head()}, {"event": "labeled", "actor": nil, "created_at": p.heads[0].at}}
	for _, at := range p.retargets {
		events = append(events, object{"event": "base_ref_changed", "created_at": at})
	}
	f.replyPage(w, r, "page", events)
}

func (f *Fake) githubActivity(w http.ResponseWriter, r *http.Request) {
	var activity []object
	for i, p := range slices.Backward(f.pushes) {
		if ref := r.URL.Query().Get("ref"); ref == "" || strings.TrimPrefix(ref, "refs/heads/") == p.branch {
			kind := "push"
			if p.before == "" {
				kind = "branch_creation"
			}
			activity = append(activity, object{
				"id": i + 1, "ref": "refs/heads/" + p.branch, "before": cmp.Or(p.before, strings.Repeat("0", 40)), "after": p.after,
				"timestamp": p.at, "activity_type": kind, "actor": githubUser(p.by),
			})
		}
	}
	f.replyPage(w, r, "after", activity)
}

func (f *Fake) githubStatus(w http.ResponseWriter, r *http.Request) {
	var status struct {
		State, Context, Description string
		URL                         string `json:"target_url"`
	}
	err := json.NewDecoder(r.Body).Decode(&status)
	if err != nil || !slices.Contains([]string{"error", "failure", "pending", "success"}, status.State) || utf8.RuneCountInString(status.Description) > 140 {
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
		return
	}
	f.setStatus(f.caller(r), r.PathValue("sha"), status.Context, status.State, status.Description, status.URL)
	reply(w, http.StatusCreated, object{"state": status.State, "creator": githubUser(f.caller(r))})
}
