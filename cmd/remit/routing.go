package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/internal/routing/probe"
)

func init() { register(newRoutingCommand) }

func newRoutingCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "routing", Short: "Try out the file that says who is told of denials", Example: "  remit routing test routing.yaml"}
	cmd.AddCommand(newRoutingTestCommand())
	return cmd
}

type routingTestFlags struct {
	probe.Options
	file    string
	writeTo []string
}

func newRoutingTestCommand() *cobra.Command {
	var f routingTestFlags
	cmd := &cobra.Command{
		Use:   "test [FILE]",
		Short: "Check a routing file, its forge tokens and each of its channels",
		Long: `Checks the file, reads each repository with its token, and sends each channel a
test message. Run it where the server runs, with the same secrets.

A token's right to write can only be shown by writing: --write-to names a pull
request that gets a test comment and the status remit/routing-test.

Exits 1 if the file has a fault or a check fails, and 2 if it cannot be read.`,
		Example: `  remit routing test routing.yaml
  remit routing test routing.yaml --write-to 'acme/gitops#12'
  remit routing test routing.yaml --dry-run`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.file, "routing", "", "the routing `file`, as for remit serve, in place of FILE")
	flags.BoolVar(&f.DryRun, "dry-run", false, "send no message and write nothing")
	flags.StringArrayVar(&f.writeTo, "write-to", nil, "pull request, as `OWNER/NAME#NUMBER`, on which to try a comment and a status (repeatable)")
	flags.DurationVar(&f.Timeout, "timeout", 2*time.Minute, "give up on one repository or channel after this `long`")
	return cmd
}

func (f *routingTestFlags) run(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		f.file = args[0]
	}
	switch {
	case f.file == "":
		return usageErrorf(cmd, "no routing file given")
	case f.DryRun && len(f.writeTo) > 0:
		return usageErrorf(cmd, "--dry-run writes nothing, so it takes no --write-to")
	case f.Timeout <= 0:
		return usageErrorf(cmd, "--timeout must be above zero")
	}
	config, err := routing.Load(f.file)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return err
	} else if err != nil {
		return refused(err)
	}
	if f.Pulls, err = pullsToWriteTo(cmd, config, f.writeTo); err != nil {
		return err
	}
	counts := map[probe.Verdict]int{}
	for result := range probe.Run(cmd.Context(), config, f.Options) {
		counts[result.Verdict]++
		writeProbeResult(cmd.OutOrStdout(), result)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "\n%d ok, %d failed, %d not checked, %s.\n",
		counts[probe.OK], counts[probe.Failed], counts[probe.NotChecked], report.Count(counts[probe.Warning], "warning"))
	if counts[probe.Failed] > 0 {
		return errRefused
	}
	return nil
}

func pullsToWriteTo(cmd *cobra.Command, config *routing.Config, given []string) (map[string]int, error) {
	pulls := map[string]int{}
	for _, text := range given {
		name, digits, _ := strings.Cut(text, "#")
		number, err := strconv.Atoi(digits)
		if err != nil || number < 1 {
			return nil, usageErrorf(cmd, "--write-to takes OWNER/NAME#NUMBER, not %q", text)
		}
		lists := func(f routing.Forge) bool {
			return slices.ContainsFunc(f.Repositories, func(r routing.Repository) bool { return r.Name == name })
		}
		if !slices.ContainsFunc(config.Forges, lists) {
			return nil, usageErrorf(cmd, "--write-to names the repository %q, which the routing file does not list", name)
		}
		pulls[name] = number
	}
	return pulls, nil
}

func writeProbeResult(w io.Writer, result probe.Result) {
	fmt.Fprintf(w, "%-12s %s\n", result.Verdict, report.OneLine(result.Subject+": "+result.Text))
	if result.Hint != "" {
		fmt.Fprintf(w, "%-12s hint: %s\n", "", report.OneLine(result.Hint))
	}
}
