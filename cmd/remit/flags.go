package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remit/remit/internal/diag"
)

const annotationFromEnvironment = "remit-from-environment"

// variableFor gives REMIT_MIN_SEQUENCE for min-sequence.
func variableFor(flag string) string {
	return "REMIT_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// applyEnvironment sets each flag that the command line left alone from its
// variable. An empty variable counts as unset, as CI systems expect.
func applyEnvironment(cmd *cobra.Command) error {
	var errs []error
	flags := cmd.Flags()
	flags.VisitAll(func(flag *pflag.Flag) {
		value := os.Getenv(variableFor(flag.Name))
		if flag.Changed || value == "" || flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
			return
		}
		values := []string{value}
		if _, repeats := flag.Value.(pflag.SliceValue); repeats {
			values = strings.Split(value, ",")
			for i := range values {
				values[i] = strings.TrimSpace(values[i])
			}
		}
		for _, value := range values {
			if err := flags.Set(flag.Name, value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", variableFor(flag.Name), err))
			}
		}
		errs = append(errs, flags.SetAnnotation(flag.Name, annotationFromEnvironment, []string{"true"}))
	})
	return errors.Join(errs...)
}

// onCommandLine reports whether the flag was typed, rather than set from its variable or left alone.
func onCommandLine(cmd *cobra.Command, name string) bool {
	flag := cmd.Flags().Lookup(name)
	return flag != nil && flag.Changed && flag.Annotations[annotationFromEnvironment] == nil
}

// choiceFlag adds a flag that takes one of the choices, and completes them. The first is the default.
func choiceFlag(cmd *cobra.Command, target *string, name, usage string, choices ...string) {
	*target = choices[0]
	cmd.Flags().Var(choice{target, choices}, name, usage+": "+strings.Join(choices, ", "))
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

type choice struct {
	target  *string
	choices []string
}

func (c choice) String() string { return *c.target }
func (c choice) Type() string   { return "string" }

func (c choice) Set(value string) error {
	if !slices.Contains(c.choices, value) {
		return errors.New(diag.Choices(value, c.choices))
	}
	*c.target = value
	return nil
}

// requireFlags makes the named flags mandatory. Their variables satisfy them too.
func requireFlags(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		// This fails only for a flag that does not exist.
		_ = cmd.MarkFlagRequired(name)
	}
}

// folderArgument returns an optional DIR argument, which defaults to the current folder.
func folderArgument(args []string) string {
	if len(args) == 0 {
		return "."
	}
	return args[0]
}

func completeFolders(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

// setAsTyped sets a flag that an argument stands for.
func setAsTyped(cmd *cobra.Command, name, value string) error {
	delete(cmd.Flags().Lookup(name).Annotations, annotationFromEnvironment)
	return cmd.Flags().Set(name, value)
}
