//go:build e2e

package gate_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/remit/remit/test/harness"
)

const signInFile = `url: %s
people:
  issuer: %s
  clientID: %s
  clientSecret: {env: CLIENT_SECRET}
  scopes: [groups]
  claims: {groups: "acme:shop"}
`

// theLinkWorksForItsReader closes the pages to strangers, and has people sign in with Gitea in a browser.
func (w *world) theLinkWorksForItsReader(t *testing.T, c change) {
	var application struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	w.Gitea.Call(t, w.Gitea.Admin, http.MethodPost, "/user/applications/oauth2",
		harness.Fields{"name": "Remit", "confidential_client": true, "redirect_uris": []string{w.server.URL + "/auth/callback"}}, &application)
	file := filepath.Join(w.dir, "sign-in.yaml")
	harness.WriteFile(t, file, fmt.Sprintf(signInFile, w.server.URL, w.Gitea.URL, application.ID))
	w.server.Stop()
	w.server.Command.Args = append(w.server.Command.Args, "--anonymous-read=false", "--sign-in", file)
	w.server.Command = w.server.Command.With("CLIENT_SECRET=" + application.Secret)
	w.server.Restart(t)

	link := w.statuses(t, c)[0].URL
	tab := harness.OpenTab(t, link)
	tab.Inspect(t, "sign-in", "Sign in to Remit", "use a token")
	signInAtGitea := func(as harness.GiteaUser) {
		tab.Evaluate(t, fmt.Sprintf("(user_name.value = %q, password.value = %q)", as.Login, harness.GiteaPassword))
		tab.Press(t, "Sign In")
		tab.Press(t, "Authorize Application")
	}
	tab.Follow(t, "Sign in with")
	signInAtGitea(w.pia)
	tab.Inspect(t, "sign-in-refused", "the account pia may not read these pages")

	tab.ForgetCookies(t)
	tab.Follow(t, "Try again")
	signInAtGitea(w.paula)
	if at := tab.Evaluate(t, "location.href"); at != link {
		t.Errorf("the sign-in ended on %s, and not on %s", at, link)
	}
	tab.Inspect(t, "decision", "paula Sign out", "Raise <b>it</b>", "Can still approve for platform: pia", "pete, who is not in platform", "rules found nothing")
	tab.Follow(t, "Decisions")
	tab.Inspect(t, "decisions", "refused it needs an approval from platform")
	tab.Press(t, "Sign out")
	tab.Inspect(t, "signed-out", "Sign in to Remit")
}
