//go:build e2e

package routing

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

type fixes struct{ *stage.Stage }

func TestFixPullRequests(t *testing.T) {
	f := fixes{stage.StartProposing(t, stage.Shop())}
	f.AddCluster(t)
	f.Flux.AddKustomization(t, "apps", "flux-system", "./clusters/prod")
	f.Sync(t, "apps", true)

	t.Run("the rule's patch", f.patch)
	t.Run("a revert, where a figure would have to be invented", f.revert)
	t.Run("the author is quicker", f.withdrawn)
}

func (f fixes) awaitProposal(t *testing.T, object string, state api.DenialState, want api.ProposalState) (d api.Denial) {
	t.Helper()
	f.Server.Await(t, fmt.Sprint("the proposal to be ", want), func() error {
		if d = f.Await(t, object, state, api.SeverityRefused); d.Proposal == nil || d.Proposal.State != want {
			return fmt.Errorf("it is %+v", d.Proposal)
		}
		return nil
	})
	return d
}

type giteaPull struct {
	Title, Body, State string
	User               struct{ Login string }
}

func (f fixes) pull(t *testing.T, number int) (pull giteaPull) {
	f.Repo.Call(t, f.Carol, http.MethodGet, fmt.Sprint("/pulls/", number), nil, &pull)
	return pull
}

// land merges Remit's pull request, and checks that this makes Flux Ready and closes the denial.
func (f fixes) land(t *testing.T, object string, d api.Denial) {
	t.Helper()
	merged := f.Repo.Merge(t, f.Alice, d.Proposal.Number, "squash")
	f.Work.Git(t, "pull", "--quiet", "--ff-only", "origin", "main")
	f.Sync(t, "apps", true)
	d = f.awaitProposal(t, object, api.DenialResolved, api.ProposalMerged)
	if r := d.Resolution; r.Outcome != api.OutcomeFixed || r.Commit == nil || r.Commit.ID != merged {
		t.Errorf("the denial ended with %+v, want the commit %s", r, merged)
	}
}

func (f fixes) patch(t *testing.T) {
	const object, file = "Deployment shop/api", "apps/shop/api.yaml"
	kept := []string{"# Give open orders time.", "terminationGracePeriodSeconds: 60"}
	guilty := f.Merge(t, f.Alice, "merge", "Tune the API", stage.Files{file: stage.Deployment("shop", "api", append(kept, "hostNetwork: true")...)})
	f.Sync(t, "apps", false)
	d := f.awaitProposal(t, object, api.DenialOpen, api.ProposalOpen)
	number := d.Proposal.Number

	comment, pull := one(t, "comment", f.Repo.Comments(t, guilty.Number)), f.pull(t, number)
	t.Logf("the comment:\n%s\nthe pull request: %s\n%s", comment, pull.Title, pull.Body)
	holds(t, "the comment", comment, fmt.Sprintf("Remit opened pull request #%d, which fixes it", number), fmt.Sprintf("(%s/acme/gitops/pulls/%d)", f.Gitea.URL, number))
	holds(t, "the pull request", pull.User.Login+": "+pull.Title+pull.Body, "remit: Fix no-host-network in "+object, "changes "+object)

	t.Log("the forge rules judge it like any other")
	gate := func(want int) string {
		return harness.Remit(t, "pr", "--policy", filepath.Join(f.Policy.Dir, "policy"), "--forge", "gitea", "--forge-url", f.Gitea.URL, "--repo", f.Repo.Path,
			"--number", strconv.Itoa(number)).In(t.TempDir()).With("REMIT_FORGE_TOKEN="+f.Gitea.Admin.Token).Expect(t, want).Stdout
	}
	holds(t, "remit pr", gate(1), "owner-approval", "acme/shop")
	f.Repo.Review(t, f.Alice, number, "APPROVED")
	gate(0)

	f.land(t, object, d)
	if got, want := f.Work.Git(t, "show", "HEAD:"+file), strings.TrimSpace(stage.Deployment("shop", "api", kept...)); got != want {
		t.Errorf("main has\n%s\nwant\n%s", got, want)
	}
}

func (f fixes) revert(t *testing.T) {
	const object, file = "Deployment search/index", "apps/search/index.yaml"
	clean := stage.Deployment("search", "index")
	guilty := f.Merge(t, f.Bob, "merge", "Lift the limits", stage.Files{file: strings.Replace(clean, "            limits: {cpu: 500m, memory: 128Mi}\n", "", 1)})
	f.Push(t, f.Carol, "Add a note", stage.Files{"NOTES.md": "Later.\n"})
	f.Sync(t, "apps", false)
	d := f.awaitProposal(t, object, api.DenialOpen, api.ProposalOpen)
	pull := f.pull(t, d.Proposal.Number)
	t.Logf("the pull request: %s\n%s", pull.Title, pull.Body)
	holds(t, "the pull request", pull.Title+pull.Body, fmt.Sprintf("Revert commit %s of #%d", guilty.Commit[:8], guilty.Number), "resources-required offers no patch")

	f.land(t, object, d)
	if got := f.Work.Git(t, "show", "HEAD:"+file, "HEAD:NOTES.md"); got != clean+"Later." {
		t.Errorf("main has\n%s", got)
	}
}

func (f fixes) withdrawn(t *testing.T) {
	const object, file = "Deployment shop/api", "apps/shop/api.yaml"
	f.Merge(t, f.Alice, "squash", "Try it again", stage.Files{file: stage.Deployment("shop", "api", "hostNetwork: true")})
	f.Sync(t, "apps", false)
	proposal := f.awaitProposal(t, object, api.DenialOpen, api.ProposalOpen).Proposal
	f.Merge(t, f.Alice, "squash", "Leave the node's network", stage.Files{file: stage.Deployment("shop", "api")})
	f.Sync(t, "apps", true)
	f.awaitProposal(t, object, api.DenialResolved, api.ProposalClosed)

	holds(t, "the comment", one(t, "comment", f.Repo.Comments(t, proposal.Number)), "The denial has ended in another way")
	if state, branch := f.pull(t, proposal.Number).State, f.Work.Git(t, "ls-remote", "origin", proposal.Branch); state != "closed" || branch != "" {
		t.Errorf("the pull request is %s, and its branch is %q", state, branch)
	}
}
