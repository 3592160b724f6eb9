package forgetest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/forge"
)

// object is a JSON object in a reply.
type object = map[string]any

// guard does what a forge does before any route: it signs the caller in and applies the rate limit.
func (f *Fake) guard(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		unlock := f.lock()
		hook, gitDir := f.hook, f.gitDir
		f.requests = append(f.requests, r.Method+" "+r.URL.Path)
		unlock()
		if hook != nil {
			hook(r)
		}
		if strings.HasPrefix(r.URL.Path, "/"+Repo+".git/") {
			f.serveGit(w, r, gitDir)
			return
		}
		defer f.lock()()
		switch {
		case !f.knows(token(r)) && !f.isAppAssertion(token(r)):
			refuse(w, http.StatusUnauthorized, "Bad credentials")
		case f.throttle > 0:
			f.throttle--
			w.Header().Set("Retry-After", "0")
			if f.kind == forge.GitHub {
				refuse(w, http.StatusForbidden, "You have exceeded a secondary rate limit.")
			} else {
				http.Error(w, "Retry later", http.StatusTooManyRequests)
			}
		default:
			f.metered(routes, w, r)
		}
	})
}

func (f *Fake) serveGit(w http.ResponseWriter, r *http.Request, dir string) {
	git, err := exec.LookPath("git")
	_, password, _ := r.BasicAuth()
	unlock := f.lock()
	known := f.knows(password)
	unlock()
	if err != nil || dir == "" || !known {
		http.NotFound(w, r)
		return
	}
	backend := &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Root: "/" + Repo + ".git",
		Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + Bot},
	}
	backend.ServeHTTP(w, r)
}

func token(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // The client may have gone.
}

func refuse(w http.ResponseWriter, code int, message string) {
	reply(w, code, object{"message": message})
}

// replyPage answers with one page of items, and links to the next. The
// parameter that selects it is "page", or "after" for a list with a cursor.
func (f *Fake) replyPage(w http.ResponseWriter, r *http.Request, parameter string, items []object) {
	query := r.URL.Query()
	page, _ := strconv.Atoi(query.Get(parameter))
	page = max(page, 1)
	start, end := min((page-1)*f.pageSize, len(items)), min(page*f.pageSize, len(items))
	if end < len(items) {
		query.Set(parameter, strconv.Itoa(page+1))
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.EscapedPath(), query.Encode()))
	}
	reply(w, http.StatusOK, append([]object{}, items[start:end]...))
}

// withPull serves a route that has the number of a pull request in it.
func (f *Fake) withPull(handle func(http.ResponseWriter, *http.Request, *pull)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		number, err := strconv.Atoi(r.PathValue("number"))
		if err != nil || number < 1 || number > len(f.pulls) {
			refuse(w, http.StatusNotFound, "Not Found")
			return
		}
		handle(w, r, f.pulls[number-1])
	}
}

// relatedPulls serves the pull requests that have a commit as their head or merge.
func (f *Fake) relatedPulls(describe func(*pull) object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var related []object
		for _, p := range f.pulls {
			if sha := r.PathValue("sha"); p.mergeCommit == sha || p.head() == sha {
				related = append(related, describe(p))
			}
		}
		f.replyPage(w, r, "page", related)
	}
}

// openPulls serves the pull requests that are open.
func (f *Fake) openPulls(describe func(*pull) object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var open []object
		for _, p := range f.pulls {
			if p.open() {
				open = append(open, describe(p))
			}
		}
		f.replyPage(w, r, "page", open)
	}
}

// writeComment serves the creation of a comment, and with an id in the route its update.
func (f *Fake) writeComment(limit int, describe func(*comment) object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Body string }
		if json.NewDecoder(r.Body).Decode(&request) != nil || request.Body == "" || len(request.Body) > limit {
			refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
			return
		}
		number, _ := strconv.Atoi(r.PathValue("number"))
		switch id, _ := strconv.Atoi(r.PathValue("id")); {
		case id == 0:
			reply(w, http.StatusCreated, describe(f.addComment(f.caller(r).login, number, request.Body)))
		case id > len(f.comments) || f.comments[id-1].by != f.caller(r):
			refuse(w, http.StatusForbidden, "Forbidden")
		default:
			f.comments[id-1].body = request.Body
			reply(w, http.StatusOK, describe(f.comments[id-1]))
		}
	}
}

// orNull gives JSON's null for a zero value.
func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func needsFullToken(code int, message string, handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if token(r) == narrowToken {
			refuse(w, code, message)
			return
		}
		handle(w, r)
	}
}

func (f *Fake) commentsOn(p *pull, describe func(*comment) object) (comments []object) {
	for _, c := range f.comments {
		if c.pull == p.number {
			comments = append(comments, describe(c))
		}
	}
	return comments
}

func (f *Fake) listTeams(nameField string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var teams []object
		for i, name := range slices.Sorted(maps.Keys(f.teams)) {
			teams = append(teams, object{"id": i + 1, nameField: name})
		}
		f.replyPage(w, r, "page", teams)
	}
}

// listMembers serves the team named in the route, after prefix. Others are rows that a client must not count.
func (f *Fake) listMembers(prefix string, describe func(*account) object, others ...object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		team, ok := f.teams[strings.TrimPrefix(strings.ToLower(r.PathValue("team")), prefix)]
		if !ok {
			refuse(w, http.StatusNotFound, "Not Found")
			return
		}
		members := slices.Clone(others)
		for _, member := range team {
			if !member.deleted {
				members = append(members, describe(member))
			}
		}
		f.replyPage(w, r, "page", members)
	}
}

// Replies answers each path with its JSON, and any other with 404.
func Replies(byPath map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if byPath[r.URL.Path] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, byPath[r.URL.Path])
	}
}
