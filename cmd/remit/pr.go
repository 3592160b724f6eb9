package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/connect"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/internal/report"
)

func init() { register(newPRCommand) }

type prFlags struct {
	src                           sourceFlags
	debug                         debugFlags
	gate                          pr.Gate
	kind, url, repo, tokenFile    string
	number                        int
	commit, dir, format           string
	facts, saveFacts, qualityFile string
	post                          bool
	timeout                       time.Duration
}

func newPRCommand() *cobra.Command {
	var f prFlags
	cmd := &cobra.Command{
		Use:   "pr",
		Short: "Check a pull request: who may make it, and whether the cluster will take it",
		Long: `Check a pull request against both bundles.

Forge rules judge it on what the forge asserts: its author, who pushed, who
approved, and their teams. Cluster rules judge the objects as they would be
after the merge, and only what the change introduces blocks it.

In CI the forge, the repository and the number come from the environment. The
token is REMIT_FORGE_TOKEN. REMIT_FORGE_TEAMS_TOKEN, if set, reads the teams.

Exits 0 if it may merge, 1 if a rule refuses it, and 2 if a rule needs a fact
that the forge would not give.`,
		Example: `  remit pr --server https://remit.example.com --trust signing.pub --post
  remit pr --policy ../policy --forge github --repo acme/gitops --number 42 --save-facts 42.json
  remit pr --policy ../policy --facts 42.json
  remit pr --bundles dist --trust signing.pub --commit "$(git rev-parse HEAD)"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.src.add(cmd)
	f.debug.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.kind, "forge", "", "`kind` of forge: github, gitlab, gitea or forgejo")
	flags.StringVar(&f.url, "forge-url", "", "the forge's `URL`, as a browser shows it")
	flags.StringVar(&f.tokenFile, "forge-token-file", "", "`file` that holds the forge's token (or set REMIT_FORGE_TOKEN)")
	flags.StringVar(&f.repo, "repo", "", "the repository, as `OWNER/NAME`")
	flags.IntVar(&f.number, "number", 0, "the pull request's `number`")
	flags.StringVar(&f.commit, "commit", "", "check this `commit` of the default branch, after the fact")
	flags.StringVar(&f.dir, "dir", ".", "a checkout `folder` to fetch into; outside one, a temporary copy is made")
	flags.BoolVar(&f.post, "post", false, "set the commit statuses and write the comment")
	flags.StringVar(&f.saveFacts, "save-facts", "", "write the facts to this `file`")
	flags.StringVar(&f.facts, "facts", "", "decide from this `file` of facts, without git or a forge")
	flags.StringVar(&f.qualityFile, "code-quality", "", "also write GitLab's Code Quality report to this `file`")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Minute, "give up after this `long`")
	flags.DurationVar(&f.gate.Patience, "forge-lag", 20*time.Second, "how `long` to wait for the forge to record a push")
	addFetchFlags(cmd, new(bool), &f.gate.CacheDir)
	cmd.Flags().Lookup("strict").Usage = "has no effect: a change to what cannot be rendered always needs an approval"
	choiceFlag(cmd, &f.format, "format", "output format", report.Text, report.JSON, report.SARIF, report.JUnit, report.GitHub, report.GitLab)
	return cmd
}

func (f *prFlags) run(cmd *cobra.Command) error {
	job := pr.DetectJob(os.Getenv)
	if err := f.connect(cmd, &job); err != nil {
		return err
	}
	jobs, err := job.Split(cmd.Context(), f.gate.Client)
	if err != nil {
		return err
	}
	// Each is judged and posted, whatever became of the others. "Could not decide" outranks "refused".
	var worst error
	ctx := cmd.Context()
	for _, job := range jobs {
		cmd.SetContext(ctx)
		if err := f.check(cmd, job); err != nil && (worst == nil || errors.Is(worst, errRefused)) {
			worst = err
		}
	}
	return worst
}

func (f *prFlags) check(cmd *cobra.Command, job pr.Job) error {
	// Posting has time of its own, so that a check that ran out of time can still say so.
	posting, stop := context.WithTimeout(cmd.Context(), f.timeout+time.Minute)
	defer stop()
	outcome, err := f.decide(cmd, job)
	if err != nil {
		if f.post && f.commit == "" {
			if postErr := pr.PostFailure(posting, f.gate.Client, job, err); postErr != nil && postErr.Error() != err.Error() {
				printError(cmd.ErrOrStderr(), postErr)
			}
		}
		return err
	}
	report.WriteFaults(cmd.ErrOrStderr(), outcome.Faults)
	err = errors.Join(outcome.Write(cmd.OutOrStdout(), f.format), f.writeReports(outcome, job))
	if f.post {
		err = errors.Join(err, outcome.Post(posting, f.gate.Client, job))
	}
	return cmp.Or(err, verdictOf(&outcome.Result))
}

// connect settles which pull request is meant. A flag outranks the CI environment.
func (f *prFlags) connect(cmd *cobra.Command, job *pr.Job) error {
	if f.facts != "" {
		if f.post || f.commit != "" || f.number != 0 {
			return usageErrorf(cmd, "--facts replays a decision, so it takes no --post, --commit or --number")
		}
		job.Head = ""
		return nil
	}
	if f.kind != "" && forge.Kind(f.kind) != job.Kind && f.url != "" || f.repo != "" && f.repo != job.Repo && job.Repo != "" {
		job.Number, job.Queued, job.Head = 0, "", "" // They belong to another repository.
	}
	if f.number != 0 && f.number != job.Number || f.commit != "" {
		job.Number, job.Queued = f.number, ""
	}
	if f.number != 0 || f.commit != "" {
		job.Head = ""
	}
	config := forge.Config{Kind: cmp.Or(forge.Kind(f.kind), job.Kind), URL: cmp.Or(f.url, job.URL), Repo: cmp.Or(f.repo, job.Repo)}
	switch {
	case config.Kind == "":
		return diag.WithHint(errors.New("no forge given, and this is no CI job that names one"), "pass --forge, --forge-url, --repo and --number")
	case f.commit != "" && f.number != 0:
		return usageErrorf(cmd, "give --number or --commit, not both")
	case f.commit == "" && job.Number <= 0 && job.Head == "":
		return diag.WithHint(errors.New("no pull request given"), "pass --number, or --commit for what is on the default branch already")
	}
	var err error
	if config.Token, err = readSecret("REMIT_FORGE_TOKEN", f.tokenFile); err != nil {
		return fmt.Errorf("reading the forge's token: %w", err)
	}
	config.TeamsToken = os.Getenv("REMIT_FORGE_TEAMS_TOKEN")
	f.gate.Client, err = connect.Open(config)
	return err
}

func (f *prFlags) decide(cmd *cobra.Command, job pr.Job) (_ *pr.Outcome, err error) {
	late := diag.WithHint(fmt.Errorf("no decision within %v", f.timeout), "run the check again, or raise --timeout")
	ctx, stop := context.WithTimeoutCause(cmd.Context(), f.timeout, late)
	defer stop()
	cmd.SetContext(ctx)
	policy := &f.gate.Policy
	if policy.Cluster, policy.Forge, err = f.src.loadBoth(cmd); err != nil {
		return nil, err
	}
	facts, err := f.gather(ctx, job)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	// Gathering the facts runs the rules too, to learn which teams they need. Only the decision is shown.
	deciding := *policy
	if err := f.debug.attach(&deciding.Cluster, &deciding.Forge); err != nil {
		return nil, err
	}
	outcome, err := pr.Decide(ctx, deciding, facts, time.Now())
	f.debug.show(cmd)
	if err != nil || f.saveFacts == "" {
		return outcome, cmp.Or(context.Cause(ctx), err)
	}
	saved, err := facts.Save(policy.Cluster)
	if err == nil {
		err = os.WriteFile(f.saveFacts, saved, 0o600)
	}
	return outcome, err
}

func (f *prFlags) gather(ctx context.Context, job pr.Job) (*pr.Facts, error) {
	if f.facts != "" {
		raw, err := os.ReadFile(f.facts)
		if err != nil {
			return nil, err
		}
		facts, err := pr.ReadFacts(raw)
		if err != nil {
			return nil, diag.WithHint(fmt.Errorf("%s: %w", f.facts, err), "--facts takes what --save-facts wrote")
		}
		return facts, nil
	}
	repo, remove, err := gitrepo.OpenOrScratch(ctx, f.dir)
	if err != nil {
		return nil, err
	}
	// Positions are found later, from what the renderer has already read.
	defer remove()
	if f.gate.Repo = repo; f.commit != "" {
		return f.gate.Commit(ctx, f.commit, "")
	}
	if f.post {
		if err := pr.Introduce(ctx, f.gate.Client, job); err != nil {
			return nil, err
		}
	}
	if job.Queued != "" {
		return f.gate.Queued(ctx, pr.QueueEntry{Number: job.Number, Commit: job.Queued, Base: job.QueueBase})
	}
	return f.gate.Pull(ctx, job.Number)
}

func (f *prFlags) writeReports(outcome *pr.Outcome, job pr.Job) error {
	write := func(name string, mode int, content func(*os.File) error) error {
		if name == "" {
			return nil
		}
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|mode, 0o644)
		if err != nil {
			return err
		}
		return errors.Join(content(file), file.Close())
	}
	var repo forge.Config
	if f.gate.Client != nil {
		repo = f.gate.Client.Config()
	}
	return errors.Join(
		write(f.qualityFile, os.O_TRUNC, func(file *os.File) error { return outcome.Write(file, report.GitLab) }),
		write(job.Summary, os.O_APPEND, func(file *os.File) error { _, err := file.WriteString(outcome.Markdown(repo)); return err }),
	)
}
