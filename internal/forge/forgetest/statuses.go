package forgetest

import (
	"encoding/json"
	"net/http"
	"slices"
)

type status struct {
	by                                    *account
	commit, name, state, description, url string
}

func (f *Fake) setStatus(by *account, commit, name, state, description, url string) {
	f.statuses = append(f.statuses, status{by, commit, name, state, description, url})
}

func (f *Fake) states(commit string) map[string]string {
	states := map[string]string{}
	for _, s := range f.statuses {
		if s.commit == commit {
			states[s.name] = s.state
		}
	}
	return states
}

// Statuses implements [World].
func (f *Fake) Statuses(commit string) map[string]string {
	defer f.lock()()
	return f.states(commit)
}

// PostStatus implements [World].
func (f *Fake) PostStatus(login, commit, name, state string) {
	defer f.lock()()
	f.setStatus(f.account(login), commit, name, state, "", "")
}

// StatusHistory gives each state that a commit's status has had, oldest first.
func (f *Fake) StatusHistory(commit, name string) (states []string) {
	defer f.lock()()
	for _, s := range f.statuses {
		if s.commit == commit && s.name == name {
			states = append(states, s.state)
		}
	}
	return states
}

func (f *Fake) githubStatuses(w http.ResponseWriter, r *http.Request) {
	var listed []object
	for _, s := range slices.Backward(f.statuses) {
		if s.commit == r.PathValue("sha") {
			listed = append(listed, object{"context": s.name, "state": s.state, "description": s.description, "target_url": orNull(s.url), "creator": githubUser(s.by)})
		}
	}
	f.replyPage(w, r, "page", listed)
}

func (f *Fake) gitlabStatuses(w http.ResponseWriter, r *http.Request) {
	states := map[string]string{"pending": "running", "success": "success", "failure": "failed"}
	var listed []object
	for i, s := range f.statuses {
		if s.commit == r.PathValue("sha") {
			listed = slices.DeleteFunc(listed, func(older object) bool { return older["name"] == s.name })
			listed = append(listed, object{"id": i + 1, "name": s.name, "status": states[s.state], "description": s.description, "target_url": orNull(s.url), "author": gitlabUser(s.by)})
		}
	}
	f.replyPage(w, r, "page", listed)
}

// AddStatusCheck makes the GitLab an Ultimate one, with the external status check "remit".
func (f *Fake) AddStatusCheck() {
	defer f.lock()()
	f.checks = map[string]string{}
}

// StatusCheck gives the answer to the external status check for a commit.
func (f *Fake) StatusCheck(commit string) string {
	defer f.lock()()
	return f.checks[commit]
}

const statusCheckID = 7

func (f *Fake) gitlabChecks(w http.ResponseWriter, r *http.Request, p *pull) {
	if f.checks == nil {
		refuse(w, http.StatusUnauthorized, "401 Unauthorized")
		return
	}
	f.replyPage(w, r, "page", []object{{"id": 1, "name": "licences", "status": "pending"}, {"id": statusCheckID, "name": "remit", "status": f.checks[p.head()]}})
}

func (f *Fake) gitlabAnswerCheck(w http.ResponseWriter, r *http.Request, p *pull) {
	var answer struct {
		SHA, Status string
		ID          int `json:"external_status_check_id"`
	}
	if json.NewDecoder(r.Body).Decode(&answer) != nil || f.checks == nil || answer.ID != statusCheckID || answer.SHA != p.head() {
		refuse(w, http.StatusConflict, "409 Conflict")
		return
	}
	f.checks[answer.SHA] = answer.Status
	reply(w, http.StatusCreated, object{"id": 1})
}
