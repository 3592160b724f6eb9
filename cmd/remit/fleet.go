package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/rollout"
)

func init() { register(newFleetCommand) }

type fleetFlags struct {
	server  serverFlags
	scope   rollout.Scope
	wait    bool
	timeout time.Duration
	format  string
}

func newFleetCommand() *cobra.Command {
	var f fleetFlags
	cmd := &cobra.Command{
		Use:   "fleet [CHANNEL[/SEQUENCE]] --server URL",
		Short: "Show what each agent and stock OPA enforces",
		Long: `Lists everything that reports to the server as current, behind, ahead or stale.

--wait blocks until every one listed is current, and at least one is. It exits 1
if the time runs out, or if the release named by SEQUENCE is replaced first.

Straight after a merge, everybody is still current on the old release. --commit
first waits until the channel serves that commit, and exits 1 if it does not build.`,
		Example: `  remit fleet --server https://remit.example.com
  remit fleet canary --wait --timeout 5m && remit promote canary stable
  remit fleet canary --wait --commit "$(git rev-parse HEAD)"`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				if f.scope.Release, err = rollout.ParseRelease(args[0]); err != nil {
					return err
				}
			}
			if f.timeout < 0 || f.scope.StaleAfter <= 0 {
				return usageErrorf(cmd, "--timeout cannot be negative, and --stale-after must be above zero")
			}
			if err := f.completeCommit(cmd); err != nil {
				return err
			}
			return f.run(cmd)
		},
	}
	f.server.add(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.scope.Clusters, "cluster", nil, "show only this `cluster`, and with --wait require a report from it (repeatable)")
	flags.DurationVar(&f.scope.StaleAfter, "stale-after", api.DefaultStaleAfter, "how long without a report or a pull makes a member stale")
	flags.BoolVar(&f.wait, "wait", false, "block until the release is active everywhere")
	flags.StringVar(&f.scope.Commit, "commit", "", "with --wait, first wait until the channel serves this `commit` of the policy")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Minute, "how long --wait may take")
	choiceFlag(cmd, &f.format, "format", "output format", "text", "json")
	cmd.AddCommand(newForgetCommand())
	return cmd
}

func (f *fleetFlags) completeCommit(cmd *cobra.Command) error {
	mayApply := f.wait && f.scope.Release.Sequence == 0
	switch {
	case f.scope.Commit == "" && onCommandLine(cmd, "commit"):
		// A variable that the pipeline did not set must not turn this into a wait for the old release.
		return usageErrorf(cmd, "--commit is empty")
	case !mayApply && onCommandLine(cmd, "commit"):
		return usageErrorf(cmd, "--commit needs --wait, and a channel without a sequence")
	case !mayApply || f.scope.Commit == "":
		f.scope.Commit = ""
		return nil
	}
	f.scope.Commit, f.scope.Release.Channel = strings.ToLower(f.scope.Commit), cmp.Or(f.scope.Release.Channel, bundles.DefaultChannel)
	return api.CheckCommit(f.scope.Commit)
}

func (f *fleetFlags) run(cmd *cobra.Command) error {
	progress, err := f.look(cmd)
	switch {
	case errors.Is(err, rollout.ErrSuperseded):
		return refused(diag.WithHint(err, "see who replaced it with remit releases"))
	case errors.Is(err, rollout.ErrBuildFailed):
		return refused(diag.WithHint(err, "the channel keeps its last good release; mend the policy in another commit"))
	case err != nil:
		return err
	case f.format == "json":
		err = report.WriteJSON(cmd.OutOrStdout(), progress)
	default:
		err = rollout.WriteFleet(cmd.OutOrStdout(), progress.Fleet)
	}
	if err == nil && f.wait && len(progress.Pending) > 0 {
		err = fmt.Errorf("after %s, still waiting for %s", f.timeout, progress.Awaited())
		if f.scope.Commit != "" && strings.Contains(progress.Pending[0], f.scope.Commit) {
			return refused(diag.WithHint(err, "check that the commit is on the branch that the server follows, and that this is its channel"))
		}
		return refused(diag.WithHint(err, "read that agent's log; if it is gone for good, run remit fleet forget CLUSTER INSTANCE"))
	}
	return err
}

func (f *fleetFlags) look(cmd *cobra.Command) (rollout.Progress, error) {
	client, err := f.server.apiClient()
	if err != nil {
		return rollout.Progress{}, err
	}
	if !f.wait {
		return f.scope.Look(cmd.Context(), client)
	}
	return f.scope.Wait(cmd.Context(), client, f.timeout, func(progress rollout.Progress, err error) {
		if err != nil {
			cmd.PrintErrln("waiting for the server:", printable(err.Error()))
		} else {
			cmd.PrintErrln("waiting for", progress.Awaited())
		}
	})
}

func newForgetCommand() *cobra.Command {
	var srv serverFlags
	cmd := &cobra.Command{
		Use:   "forget CLUSTER [INSTANCE] --server URL",
		Short: "Drop members that are gone for good",
		Long: `Drops one instance, or all of a cluster's, so that --wait no longer waits for it.
One that still runs comes back with its next report. It needs a publisher's token.`,
		Example: "  remit fleet forget prod-eu remit-agent-5d8f7-x2k4q --server https://remit.example.com",
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := srv.apiClient()
			if err != nil {
				return err
			}
			forgotten, err := client.Forget(cmd.Context(), args[0], strings.Join(args[1:], ""))
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "forgot", report.Count(int(forgotten.Members), "member"))
			return nil
		},
	}
	srv.add(cmd)
	return cmd
}
