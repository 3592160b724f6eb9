package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/test/compat"
)

func TestReleasedCommandsAndFlagsRemain(t *testing.T) {
	var promises []string
	walkCommands(newRootCommand(), func(cmd *cobra.Command) {
		for _, promise := range promisesOf(cmd) {
			promises = append(promises, cmd.CommandPath()+": "+promise)
		}
	})
	compat.Keep(t, "commands.txt", promises)
}

var variableName = regexp.MustCompile(`\bREMIT_[A-Z_]+`)

// promisesOf lists what a script that calls the command may rely on.
func promisesOf(cmd *cobra.Command) (promises []string) {
	for count := range 4 {
		if cmd.ValidateArgs(slices.Repeat([]string{"argument"}, count)) == nil {
			promises = append(promises, fmt.Sprintf("takes %d arguments", count))
		}
	}
	for _, alias := range cmd.Aliases {
		promises = append(promises, "is also called "+alias)
	}
	// The variables of secrets have no flag of their own, so the help is where they are promised.
	for _, variable := range variableName.FindAllString(cmd.Long+cmd.Flags().FlagUsages(), -1) {
		promises = append(promises, "reads "+variable)
	}
	var required []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		promises = append(promises, promisesOfFlag(flag)...)
		if flag.Annotations[cobra.BashCompOneRequiredFlag] != nil {
			required = append(required, "--"+flag.Name)
		}
	})
	return append(promises, fmt.Sprint("requires ", required))
}

func promisesOfFlag(flag *pflag.Flag) []string {
	name, byDefault := "--"+flag.Name, flag.DefValue
	if flag.Name == "cache" {
		byDefault = strings.Replace(byDefault, render.DefaultCacheDir(), "the user's cache", 1)
	}
	promises := []string{fmt.Sprintf("%s is a %s, set by %s, %q by default", name, flag.Value.Type(), variableFor(flag.Name), byDefault)}
	if flag.Shorthand != "" {
		promises = append(promises, name+" is also -"+flag.Shorthand)
	}
	if options, ok := flag.Value.(choice); ok {
		for _, option := range options.choices {
			promises = append(promises, name+" takes "+option)
		}
	}
	return promises
}
