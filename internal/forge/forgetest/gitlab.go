package forgetest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"unicode/utf8"

	"github.com/remit/remit/internal/gitrepo"
)

// gitlabRoutes is the v4 API as the Free tier serves it: an approval names no commit and outlives a push.
func (f *Fake) gitlabRoutes() http.Handler {
	project := " /api/v4/projects/" + url.PathEscape(Repo)
	mr := project + "/merge_requests/{number}"
	mux := http.NewServeMux()
	mux.HandleFunc("GET"+project, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, object{"id": 1, "default_branch": "main"})
	})
	mux.HandleFunc("GET"+project+"/repository/branches/{branch}", func(w http.ResponseWriter, r *http.Request) {
		if tip := f.tips[r.PathValue("branch")]; tip != "" {
			reply(w, http.StatusOK, object{"commit": object{"id": tip}})
		} else {
			refuse(w, http.StatusNotFound, "404 Branch Not Found")
		}
	})
	mux.HandleFunc("GET"+mr, f.withPull(func(w http.ResponseWriter, _ *http.Request, p *pull) {
		reply(w, http.StatusOK, f.gitlabPull(p))
	}))
	mux.HandleFunc("GET"+project+"/repository/commits/{sha}/merge_requests", f.relatedPulls(f.gitlabPull))
	mux.HandleFunc("POST"+project+"/merge_requests", f.proposal("source_branch", "target_branch", "description", f.gitlabPull))
	mux.HandleFunc("PUT"+mr, f.closing("state_event", "close", f.gitlabPull))
	mux.HandleFunc("GET"+project+"/merge_requests", f.openPulls(f.gitlabPull))
	mux.HandleFunc("GET"+mr+"/approvals", f.withPull(gitlabApprovals))
	mux.HandleFunc("GET"+mr+"/reviewers", f.withPull(f.gitlabReviewers))
	mux.HandleFunc("GET"+mr+"/versions", f.withPull(f.gitlabVersions))
	mux.HandleFunc("GET"+mr+"/notes", f.withPull(f.gitlabNotes))
	mux.HandleFunc("POST"+mr+"/notes", f.writeComment(1_000_000, gitlabNote))
	mux.HandleFunc("PUT"+mr+"/notes/{id}", f.writeComment(1_000_000, gitlabNote))
	mux.HandleFunc("DELETE"+project+"/repository/tags/{name}", func(w http.ResponseWriter, r *http.Request) {
		if _, err := gitrepo.Open(f.gitDir).Run(r.Context(), "update-ref", "-d", "refs/tags/"+r.PathValue("name")); err != nil {
			refuse(w, http.StatusNotFound, "404 Tag Not Found")
			return
		}
		w.WriteHeader(http.StatusNoContent)
	})
	mux.HandleFunc("GET"+project+"/events", f.gitlabEvents)
	mux.HandleFunc("GET"+project+"/repository/commits/{sha}/statuses", f.gitlabStatuses)
	mux.HandleFunc("GET"+mr+"/status_checks", f.withPull(f.gitlabChecks))
	mux.HandleFunc("POST"+mr+"/status_check_responses", f.withPull(f.gitlabAnswerCheck))
	mux.HandleFunc("POST"+project+"/statuses/{sha}", f.gitlabStatus)
	mux.HandleFunc("GET"+project+"/members", f.gitlabProjectMembers)
	mux.HandleFunc("GET /api/v4/user", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, gitlabUser(f.account(Bot)))
	})
	const hidden = "404 Group Not Found"
	mux.HandleFunc("GET /api/v4/groups/"+Org+"/subgroups", needsFullToken(http.StatusNotFound, hidden, f.listTeams("path")))
	mux.HandleFunc("GET /api/v4/groups/{team}/members", needsFullToken(http.StatusNotFound, hidden, f.listMembers(Org+"/", gitlabUser,
		object{"id": 2, "username": "reporter", "state": "active", "access_level": 20},
		object{"id": 3, "username": "blocked", "state": "blocked", "access_level": 40},
		object{"id": 4, "username": "expired", "state": "active", "access_level": 40, "expires_at": "2020-01-01"},
	)))
	return mux
}

func gitlabUser(a *account) object {
	if a.deleted {
		return object{"id": 1, "username": "ghost", "state": "active"}
	}
	return object{"id": a.id, "username": a.login, "state": "active", "access_level": 30, "expires_at": nil}
}

// gitlabProjectMembers makes Maintainers of the team "maintainers", and Developers of everyone else.
func (f *Fake) gitlabProjectMembers(w http.ResponseWriter, r *http.Request) {
	var members []object
	for _, a := range f.accounts {
		member := gitlabUser(a)
		if slices.Contains(f.teams["maintainers"], a) {
			member["access_level"] = 40
		}
		members = append(members, member)
	}
	slices.SortFunc(members, func(a, b object) int { return a["id"].(int) - b["id"].(int) })
	f.replyPage(w, r, "page", members)
}

func gitlabNote(c *comment) object {
	return object{"id": c.id, "author": gitlabUser(c.by), "body": c.body, "system": false}
}

func (f *Fake) gitlabPull(p *pull) object {
	state := "opened"
	if p.mergeCommit != "" {
		state = "merged"
	} else if p.closed {
		state = "closed"
	}
	return object{
		"id": 1000 + p.number, "iid": p.number, "state": state, "updated_at": p.updated, "web_url": f.url + "/" + Repo + "/-/merge_requests/1",
		"author": gitlabUser(p.author), "title": cmp.Or(p.title, PullTitle), "description": orNull(p.body), "labels": []string{},
		"source_project_id": 1, "target_project_id": 1, "source_branch": p.source, "target_branch": p.target, "sha": p.head(),
		"merged_at": orNull(p.mergedAt), "merge_commit_sha": orNull(p.mergeCommit), "squash_commit_sha": nil,
		"diff_refs": object{"base_sha": p.mergedOntoTip}, "head_pipeline": nil,
	}
}

// standing returns each reviewer's last verdict, which is all that GitLab keeps.
func standing(p *pull) (last []*review) {
	for _, r := range p.reviews {
		if r.verdict != OnlyComment {
			last = append(slices.DeleteFunc(last, func(old *review) bool { return old.by == r.by }), r)
		}
	}
	return last
}

func gitlabApprovals(w http.ResponseWriter, _ *http.Request, p *pull) {
	approvals := []object{}
	for _, r := range standing(p) {
		if r.verdict == Approve {
			approvals = append(approvals, object{"user": gitlabUser(r.by), "approved_at": r.at})
		}
	}
	reply(w, http.StatusOK, object{"approved": true, "approved_by": approvals})
}

func (f *Fake) gitlabReviewers(w http.ResponseWriter, r *http.Request, p *pull) {
	states := map[Verdict]string{Approve: "approved", RequestChanges: "requested_changes", Dismiss: "unapproved"}
	var reviewers []object
	for _, review := range standing(p) {
		reviewers = append(reviewers, object{"user": gitlabUser(review.by), "state": states[review.verdict]})
	}
	f.replyPage(w, r, "page", reviewers)
}

func (f *Fake) gitlabVersions(w http.ResponseWriter, r *http.Request, p *pull) {
	var versions []object
	for i, head := range slices.Backward(p.heads) {
		versions = append(versions, object{"id": i + 1, "head_commit_sha": head.after, "created_at": head.at, "state": "collected"})
	}
	f.replyPage(w, r, "page", versions)
}

func (f *Fake) gitlabNotes(w http.ResponseWriter, r *http.Request, p *pull) {
	notes := f.commentsOn(p, gitlabNote)
	for i, at := range p.retargets {
		notes = append(notes, object{
			"id": 9000 + i, "system": true, "author": gitlabUser(p.author), "created_at": at,
			"body": "changed target branch from `main` to `" + p.target + "`",
		})
	}
	f.replyPage(w, r, "page", notes)
}

// gitlabEvents lists the pushes to every branch: the route has no filter for one.
func (f *Fake) gitlabEvents(w http.ResponseWriter, r *http.Request) {
	var events []object
	for i, p := range slices.Backward(f.pushes) {
		author := gitlabUser(p.by)
		events = append(events, object{
			"id": i + 1, "action_name": "pushed to", "author_id": author["id"], "author": author, "created_at": p.at,
			"push_data": object{"ref_type": "branch", "ref": p.branch, "commit_from": orNull(p.before), "commit_to": p.after},
		})
	}
	f.replyPage(w, r, "page", events)
}

func (f *Fake) gitlabStatus(w http.ResponseWriter, r *http.Request) {
	var status struct {
		State, Name, Description, Ref string
		URL                           string `json:"target_url"`
	}
	err := json.NewDecoder(r.Body).Decode(&status)
	state := map[string]string{"running": "pending", "success": "success", "failed": "failure"}[status.State]
	onBranch := slices.ContainsFunc(f.pushes, func(p push) bool { return p.after == r.PathValue("sha") && f.tips[p.branch] != "" })
	switch {
	case !onBranch && status.Ref == "":
		refuse(w, http.StatusNotFound, "404 References for commit Not Found")
	case err != nil || state == "" || utf8.RuneCountInString(status.Description) > 255:
		refuse(w, http.StatusBadRequest, "400 Bad request")
	case state == "pending" && f.states(r.PathValue("sha"))[status.Name] == state:
		refuse(w, http.StatusBadRequest, "Cannot transition status via :run from :running")
	default:
		f.setStatus(f.caller(r), r.PathValue("sha"), status.Name, state, status.Description, status.URL)
		reply(w, http.StatusCreated, object{"id": 1, "status": status.State})
	}
}
