// Package webhook reads the webhooks of GitHub, GitLab and Gitea.
//
// [Signed] checks that one was sent by somebody who knows the secret, and [Read]
// says what it is about. A [Hint] holds no fact: it only says where to look, so a
// webhook that is replayed, late or out of order does no harm.
package webhook

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// Signed reports whether a webhook carries proof of the secret, in any forge's way.
func Signed(header http.Header, body []byte, secret string) bool {
	if secret == "" {
		return false
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	want := hex.EncodeToString(mac.Sum(nil))
	for _, name := range []string{"X-Hub-Signature-256", "X-Gitea-Signature", "X-Forgejo-Signature", "X-Gitlab-Signature"} {
		if hmac.Equal([]byte(strings.TrimPrefix(header.Get(name), "sha256=")), []byte(want)) {
			return true
		}
	}
	// GitLab signs only an external status check's request. Its webhooks send the secret itself.
	return hmac.Equal([]byte(header.Get("X-Gitlab-Token")), []byte(secret))
}

// Hint is what a webhook is about. With none of Pull, Commit and Ref, it could be about anything.
type Hint struct {
	// Repository is OWNER/NAME. It is empty for an event of the whole organisation, such as a change of team.
	Repository string
	Pull       int
	// Commit has a new status.
	Commit string
	// Ref is the full name of a branch or tag that was pushed.
	Ref string
	// Idle says that the event changes nothing that a decision rests on, as with a comment.
	Idle bool
}

type numbered struct{ Number, IID int }

type payload struct {
	Repository struct {
		FullName string `json:"full_name"`
	}
	Project struct {
		Path string `json:"path_with_namespace"`
	}
	PullRequest numbered `json:"pull_request"`
	Kind        string   `json:"object_kind"`
	Attributes  struct {
		numbered
		SHA string
	} `json:"object_attributes"`
	SHA, Ref string
	Issue    *struct{}
}

// Read reads a webhook's body, whether it is JSON or a form that holds JSON.
func Read(header http.Header, body []byte) (Hint, error) {
	if strings.HasPrefix(header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		if form, err := url.ParseQuery(string(body)); err == nil && form.Has("payload") {
			body = []byte(form.Get("payload"))
		}
	}
	var p payload
	if err := json.Unmarshal(body, &p); err != nil {
		return Hint{}, fmt.Errorf("the webhook's body is not a forge's JSON: %w", err)
	}
	hint := Hint{Repository: cmp.Or(p.Project.Path, p.Repository.FullName)}
	switch {
	case p.Issue != nil || p.Kind == "note" || p.Kind == "issue":
		hint.Idle = true
	case p.Kind == "merge_request":
		hint.Pull = p.Attributes.IID
	case p.PullRequest.Number > 0:
		hint.Pull = p.PullRequest.Number
	case strings.HasPrefix(p.Ref, "refs/"):
		hint.Ref = p.Ref
	default:
		hint.Commit = cmp.Or(p.SHA, p.Attributes.SHA)
	}
	return hint, nil
}
