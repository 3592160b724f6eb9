package webhook

import (
	"net/http"
	"net/url"
	"testing"
)

func TestSigned(t *testing.T) {
	// This is the example in GitHub's documentation.
	const secret, body = "It's a Secret to Everybody", "Hello, World!"
	const digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	for name, value := range map[string]string{
		"X-Hub-Signature-256": "sha256=" + digest, "X-Gitea-Signature": digest, "X-Forgejo-Signature": digest,
		"X-Gitlab-Signature": digest, "X-Gitlab-Token": secret,
	} {
		header := http.Header{name: {value}}
		if !Signed(header, []byte(body), secret) || Signed(header, []byte(body), "another") {
			t.Errorf("%s is not checked against the secret", name)
		}
		if name != "X-Gitlab-Token" && Signed(header, []byte(body+" "), secret) {
			t.Errorf("%s does not cover the body", name)
		}
	}
	if Signed(http.Header{}, []byte(body), secret) || Signed(http.Header{}, []byte(body), "") {
		t.Error("a webhook without a signature was taken")
	}
}

func TestRead(t *testing.T) {
	const github, gitlab = `{"repository": {"full_name": "acme/a"}, `, `{"project": {"path_with_namespace": "acme/a"}, "repository": {"name": "a"}, `
	for body, want := range map[string]Hint{
		github + `"action": "submitted", "pull_request": {"number": 7}}`:                     {Repository: "acme/a", Pull: 7},
		github + `"issue": {"number": 7}, "pull_request": {"number": 7}}`:                    {Repository: "acme/a", Idle: true},
		github + `"ref": "refs/heads/main", "after": "abc"}`:                                 {Repository: "acme/a", Ref: "refs/heads/main"},
		github + `"sha": "abc", "context": "remit"}`:                                         {Repository: "acme/a", Commit: "abc"},
		`{"action": "removed", "scope": "team", "team": {"slug": "platform"}}`:               {},
		gitlab + `"object_kind": "merge_request", "object_attributes": {"iid": 7}}`:          {Repository: "acme/a", Pull: 7},
		gitlab + `"object_kind": "pipeline", "object_attributes": {"iid": 3, "sha": "abc"}}`: {Repository: "acme/a", Commit: "abc"},
		gitlab + `"object_kind": "note", "object_attributes": {"id": 3}}`:                    {Repository: "acme/a", Idle: true},
	} {
		form := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
		asJSON, jsonErr := Read(http.Header{}, []byte(body))
		asForm, formErr := Read(form, []byte("payload="+url.QueryEscape(body)))
		if asJSON != want || asForm != want || jsonErr != nil || formErr != nil {
			t.Errorf("%s gave %+v, %v, and as a form %+v, %v", body, asJSON, jsonErr, asForm, formErr)
		}
	}
	if _, err := Read(http.Header{}, []byte("<html>")); err == nil {
		t.Error("a page was read as a webhook")
	}
}
