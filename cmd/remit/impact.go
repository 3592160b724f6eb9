package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/check"
	"github.com/remit/remit/internal/codeowners"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/impact"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/internal/source"
)

func init() { register(newImpactCommand) }

type impactFlags struct {
	current                         sourceFlags
	files                           check.Options
	live                            impact.Live
	routing, dialect, format, fails string
}

func newImpactCommand() *cobra.Command {
	var f impactFlags
	cmd := &cobra.Command{
		Use:   "impact CANDIDATE {PATH... | --kubeconfig FILE}",
		Short: "Show what a policy change would newly deny or allow",
		Long: `Judges a repository's objects, or a live cluster's, by the policy folder CANDIDATE
and by the current policy, and lists the differences by rule, namespace and team.
--server, --bundles or --policy gives the current one. Nothing is written.

Exits 1 if --fail-on applies, and 2 if something could not be read.`,
		Example: `  remit impact ./policy ../gitops --server https://remit.example.com --trust signing.pub
  remit impact ./policy --kubeconfig prod.kubeconfig --cluster prod --routing routing.yaml
  remit impact ./policy ../gitops --policy ../main/policy --format markdown --fail-on pods`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) == 1 && f.live.Kubeconfig == "" || len(args) > 1 && onCommandLine(cmd, "kubeconfig") {
				return usageErrorf(cmd, "name the candidate policy's folder, and then either manifests or --kubeconfig")
			}
			return f.run(cmd, args[0], args[1:])
		},
	}
	f.current.add(cmd)
	addRenderFlags(cmd, &f.files)
	flags := cmd.Flags()
	flags.StringVar(&f.live.Kubeconfig, "kubeconfig", "", "read the live cluster in this `file`")
	flags.StringArrayVar(&f.live.ExcludedNamespaces, "exclude-namespace", []string{"kube-system", "remit-system"}, "`namespace` of a live cluster that its agent leaves out (repeatable)")
	flags.StringArrayVar(&f.live.InventoryKinds, "inventory-kind", nil, "`kind` to list for rules that compute what they look up, as for remit agent (repeatable)")
	flags.StringVar(&f.routing, "routing", "", "the server's routing `file`, to name teams as it does")
	choiceFlag(cmd, &f.dialect, "codeowners", "whose reading of CODEOWNERS", "github", "gitlab", "gitea", "forgejo")
	choiceFlag(cmd, &f.fails, "fail-on", "exit 1 if an object is newly denied, a next Pod is refused, or anything changes", "never", "denied", "pods", "change")
	choiceFlag(cmd, &f.format, "format", "output format", "text", "markdown", "json")
	return cmd
}

func (f *impactFlags) run(cmd *cobra.Command, candidateDir string, paths []string) error {
	candidate, err := loadFrom(cmd, &source.Source{PolicyDir: candidateDir}, bundles.GateCluster)
	if err != nil {
		return err
	}
	comparison := impact.Comparison{Candidate: candidate[0], Now: time.Now(), Progress: progressBar(cmd, "judging")}
	if comparison.Current, err = f.current.load(cmd, bundles.GateCluster); err != nil {
		return err
	}
	if comparison.Teams, err = f.teams(cmd, paths); err != nil {
		return err
	}
	clusters, in, err := f.read(cmd, comparison, paths)
	if err != nil {
		return err
	}
	result, err := comparison.Run(cmd.Context(), clusters)
	if err != nil {
		return err
	}
	for _, gap := range in.Unchecked {
		result.Unchecked = append(result.Unchecked, fmt.Sprintf("%s: %s", gap.Position, gap.Message))
	}
	for _, fault := range in.Faults {
		result.Unchecked = append(result.Unchecked, fmt.Sprintf("%s: %s", fault.Position, fault.Message))
	}
	report.WriteFaults(cmd.ErrOrStderr(), in.Faults)
	if err := f.print(cmd, result); err != nil {
		return err
	}
	mustKnow := f.files.Strict || f.fails != "never"
	if len(in.Faults) > 0 || mustKnow && len(result.Unchecked) > 0 || slices.ContainsFunc(in.Unchecked, func(gap report.Finding) bool { return gap.Level == diag.Error }) {
		return errUndecided
	}
	test := map[string]func(impact.Change) bool{"denied": impact.Denied.Is, "pods": impact.StopsPods, "change": func(impact.Change) bool { return true }}[f.fails]
	if test != nil && result.Count(test) > 0 {
		return errRefused
	}
	return nil
}

func (f *impactFlags) teams(cmd *cobra.Command, paths []string) (of func(impact.Change) []string, err error) {
	var config *routing.Config
	if f.routing != "" {
		if config, err = routing.Load(f.routing); err != nil {
			return nil, err
		}
	}
	owners, err := impact.FindOwners(cmd.Context(), config, append(paths, "")[0], codeowners.Dialect(f.dialect))
	return owners.Of, err
}

func (f *impactFlags) read(cmd *cobra.Command, c impact.Comparison, paths []string) (clusters []impact.Subjects, in *check.Input, err error) {
	if len(paths) == 0 {
		if err := check.KnownCluster(c.Candidate.Settings(), f.files.Cluster); err != nil {
			return nil, nil, err
		}
		f.live.Cluster, f.live.Progress = f.files.Cluster, progressBar(cmd, "reading")
		live, err := f.live.Read(cmd.Context(), slices.Concat(c.Current.Rules(), c.Candidate.Rules()))
		return []impact.Subjects{live}, &check.Input{}, err
	}
	// The candidate is unreviewed, so it has no say in what is fetched.
	settings := c.Candidate.Settings()
	settings.Render = c.Current.Settings().Render
	f.files.Stdin = cmd.InOrStdin()
	if in, err = check.Load(cmd.Context(), settings, paths, f.files); err != nil {
		return nil, nil, err
	}
	for _, set := range in.Sets {
		clusters = append(clusters, impact.Subjects{Cluster: set})
	}
	if len(clusters) == 0 && len(in.Faults) == 0 {
		fault := check.NoObjects(paths, in.Skipped)
		return nil, nil, diag.WithHint(errors.New(fault.Message), fault.Hint)
	}
	return clusters, in, nil
}

func (f *impactFlags) print(cmd *cobra.Command, result *impact.Result) (err error) {
	switch f.format {
	case "json":
		return report.WriteJSON(cmd.OutOrStdout(), result)
	case "markdown":
		_, err = fmt.Fprint(cmd.OutOrStdout(), result.Markdown())
	default:
		_, err = fmt.Fprint(cmd.OutOrStdout(), result.Text())
	}
	return err
}
