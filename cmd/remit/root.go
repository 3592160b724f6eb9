package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
)

var commands []func() *cobra.Command

// register adds a top-level command. Call it from the init function of the command's file.
func register(newCommand func() *cobra.Command) {
	commands = append(commands, newCommand)
}

// helpGroups sorts the commands in --help by who runs them.
var helpGroups = []struct {
	title    string
	commands []string
}{
	{"Write policy:", []string{"init", "add", "lint", "test", "rules", "impact", "schema"}},
	{"Release it:", []string{"keygen", "build", "verify", "publish", "promote", "rollback", "releases", "mirror"}},
	{"Check a change:", []string{"check", "pr", "render"}},
	{"Run the service:", []string{"serve", "agent", "token", "sign-in", "fleet", "denials", "dead-letters", "routing", "history", "backup"}},
}

func newRootCommand() *cobra.Command {
	var noPlanExecutor bool
	root := &cobra.Command{
		Use:   "remit",
		Short: "Policy for GitOps: what may run, and who may change it",
		Long: `Remit lints, signs and serves Rego policy as two bundles. The cluster bundle
says what objects must look like. The forge bundle says who may change what.

Every flag has an environment variable: --min-sequence is REMIT_MIN_SEQUENCE.
The command line wins. Separate the values of a repeatable flag with commas.

Exit codes: 0 passed, 1 refused, 2 could not decide.`,
		Example: `  remit init policy                       # start from the shipped rules
  remit test policy                       # lint them and run their tests
  remit check ./apps --policy policy      # judge manifests
  source <(remit completion bash)         # complete commands and flags`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := applyEnvironment(cmd)
			if noPlanExecutor {
				bundles.DisablePlanExecutor()
			}
			return err
		},
	}
	root.PersistentFlags().BoolVar(&noPlanExecutor, "no-plan-executor", false, "evaluate rules with OPA's interpreter alone, which is slower")
	root.SetVersionTemplate("remit {{.Version}}\n")
	for _, newCommand := range commands {
		root.AddCommand(newCommand())
	}
	root.InitDefaultCompletionCmd()
	assignHelpGroups(root)
	walkCommands(root, func(cmd *cobra.Command) {
		if !cmd.Runnable() {
			requireSubcommand(cmd)
		}
	})
	return root
}

func assignHelpGroups(root *cobra.Command) {
	for _, group := range helpGroups {
		for _, cmd := range root.Commands() {
			if !slices.Contains(group.commands, cmd.Name()) {
				continue
			}
			if !root.ContainsGroup(group.title) {
				root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
			}
			cmd.GroupID = group.title
		}
	}
}

func walkCommands(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walkCommands(child, visit)
	}
}

// requireSubcommand makes a misspelt subcommand an error. Left alone, cobra
// prints help and exits 0, which a pipeline would take for a pass.
func requireSubcommand(parent *cobra.Command) {
	parent.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		var names []string
		for _, child := range cmd.Commands() {
			if child.IsAvailableCommand() {
				names = append(names, child.Name())
			}
		}
		err := fmt.Errorf("unknown command %q for %q", args[0], cmd.CommandPath())
		return diag.WithHint(err, diag.Choices(args[0], names))
	}
	parent.RunE = func(cmd *cobra.Command, _ []string) error {
		cmd.PrintErr(cmd.UsageString())
		return usageErrorf(cmd, "no command given")
	}
}
