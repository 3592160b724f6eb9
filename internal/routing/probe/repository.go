package probe

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/connect"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/routing"
)

// testName names the comment and the status, so that a second test replaces the first and neither is taken for a verdict.
const testName = "remit/routing-test"

func failed(subject string, err error) Result {
	return Result{Failed, subject, err.Error(), diag.Hint(err)}
}

func repository(ctx context.Context, config *routing.Config, host routing.Forge, listed routing.Repository, opts Options) []Result {
	subject := "repository " + listed.Name
	place, err := host.Locate(listed)
	if err == nil {
		place.Token, err = config.Read(host.Token)
	}
	var client forge.Client
	if err == nil {
		client, err = connect.Open(place)
	}
	if err == nil {
		err = read(ctx, client)
	}
	if err != nil {
		return []Result{failed(subject, err)}
	}
	results := []Result{{Verdict: OK, Subject: subject, Text: "the token reads its commits and pull requests, and git can fetch it"}}
	number := opts.Pulls[listed.Name]
	if number == 0 {
		return append(results, Result{NotChecked, subject, "whether the token may write comments and statuses",
			fmt.Sprintf("pass --write-to '%s#NUMBER' with a pull request that may get a test comment", listed.Name)})
	}
	if err := write(ctx, client, number); err != nil {
		return append(results, failed(subject, err))
	}
	return append(results, Result{Verdict: OK, Subject: subject, Text: fmt.Sprintf("the token wrote a comment and a status on #%d", number)})
}

// read asks what the search for a cause asks.
func read(ctx context.Context, client forge.Client) error {
	branch, err := client.DefaultBranch(ctx)
	if err != nil {
		return err
	}
	tip, err := client.BranchTip(ctx, branch)
	if err != nil {
		return err
	}
	if _, err := client.MergedPulls(ctx, tip); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "remit-probe-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	mirror, err := gitrepo.Mirror(ctx, scratch, gitrepo.Remote{URL: client.Config().CloneURL(), Token: client.Config().Token})
	if err != nil {
		return err
	}
	_, err = mirror.FetchRef(ctx, branch)
	return err
}

func write(ctx context.Context, client forge.Client, number int) error {
	pull, err := client.Pull(ctx, number)
	if err != nil {
		return err
	}
	if _, err := client.Reviews(ctx, pull); err != nil {
		return err
	}
	// The text differs each time, because a comment that is already there would not be written again.
	text := fmt.Sprintf("This is a test of Remit's token, made with `remit routing test` at %s. There is nothing to do.", time.Now().UTC().Format(time.RFC3339Nano))
	if err := forge.UpsertComment(ctx, client, number, testName, text); err != nil {
		return err
	}
	return client.SetStatus(ctx, pull.Head, forge.Status{Name: testName, State: forge.Success, Description: "A test of Remit's token. It says nothing about this commit."})
}
