package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/source"
)

// sourceFlags say where a command gets its policy.
type sourceFlags struct {
	policy, bundles, channel string
	trust                    []string
	minSequence              uint64
	server                   serverFlags
}

func (f *sourceFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.policy, "policy", "", "use the policy in this `folder`, unsigned")
	flags.StringVar(&f.bundles, "bundles", "", "use the signed bundles in this `folder`")
	flags.StringArrayVar(&f.trust, "trust", nil, "public key `file` that may sign bundles (repeatable)")
	flags.StringVar(&f.channel, "channel", bundles.DefaultChannel, "release `channel` that bundles must be signed for")
	flags.Uint64Var(&f.minSequence, "min-sequence", 0, "refuse a release older than this `sequence`")
	f.server.add(cmd)
	flags.Lookup("server").Usage += ", or oci://HOST/NAME for bundles in a registry"
	// These fail only for a flag that does not exist.
	_ = cmd.MarkFlagDirname("policy")
	_ = cmd.MarkFlagDirname("bundles")
}

func (f *sourceFlags) given() bool {
	return f.policy != "" || f.bundles != "" || f.server.address != ""
}

// chosen returns the name of the one flag that says where the policy is. A
// typed flag outranks variables, so --policy works in a shell that sets REMIT_SERVER.
func (f *sourceFlags) chosen(cmd *cobra.Command) (string, error) {
	given := slices.DeleteFunc([]string{"policy", "bundles", "server"}, func(name string) bool {
		return cmd.Flags().Lookup(name).Value.String() == ""
	})
	typed := slices.DeleteFunc(slices.Clone(given), func(name string) bool { return !onCommandLine(cmd, name) })
	if len(typed) > 0 {
		given = typed
	}
	const hint = "pass one of: --policy DIR; --bundles DIR --trust FILE; --server URL --trust FILE"
	switch len(given) {
	case 0:
		return "", diag.WithHint(errors.New("no policy given"), hint)
	case 1:
		return given[0], nil
	}
	for i, name := range given {
		if given[i] = "--" + name; len(typed) == 0 {
			given[i] = variableFor(name)
		}
	}
	return "", diag.WithHint(fmt.Errorf("more than one policy given: %s", strings.Join(given, " and ")), hint)
}

// open checks the flags. It reads no bundle.
func (f *sourceFlags) open(cmd *cobra.Command) (*source.Source, error) {
	chosen, err := f.chosen(cmd)
	if err != nil {
		return nil, err
	}
	if chosen == "policy" {
		// Ignoring these would suggest a check that never happens.
		for _, name := range []string{"trust", "min-sequence"} {
			if onCommandLine(cmd, name) {
				err := fmt.Errorf("--%s has no effect on a policy folder, which is unsigned", name)
				return nil, diag.WithHint(err, "drop it, or use --bundles or --server")
			}
		}
		// A command without these flags has no cache, or no root.
		cacheDir, _ := cmd.Flags().GetString("cache")
		root, _ := cmd.Flags().GetString("root")
		underTest := append([]string{root, folderArgument(cmd.Flags().Args())}, cmd.Flags().Args()...)
		return &source.Source{PolicyDir: f.policy, CacheDir: cacheDir, Untrusted: underTest}, nil
	}
	if len(f.trust) == 0 {
		return nil, diag.WithHint(fmt.Errorf("--%s needs --trust", chosen), "pass --trust with the policy owner's signing.pub, or set REMIT_TRUST")
	}
	signed := &source.Source{TrustFiles: f.trust, Channel: f.channel, MinSequence: f.minSequence}
	if chosen == "bundles" {
		signed.BundlesDir = f.bundles
		return signed, nil
	}
	if source.IsRegistry(f.server.address) {
		signed.Registry, err = f.server.registry(f.server.address)
	} else {
		signed.Server, err = f.server.connect()
	}
	if err != nil {
		return nil, err
	}
	return signed, nil
}

func (f *sourceFlags) load(cmd *cobra.Command, gate bundles.Gate) (*bundles.Bundle, error) {
	loaded, err := f.loadGates(cmd, gate)
	if err != nil {
		return nil, err
	}
	return loaded[0], nil
}

// loadBoth returns the two bundles of one release.
func (f *sourceFlags) loadBoth(cmd *cobra.Command) (cluster, forge *bundles.Bundle, err error) {
	loaded, err := f.loadGates(cmd, bundles.GateCluster, bundles.GateForge)
	if err != nil {
		return nil, nil, err
	}
	return loaded[0], loaded[1], nil
}

func (f *sourceFlags) loadGates(cmd *cobra.Command, gates ...bundles.Gate) ([]*bundles.Bundle, error) {
	from, err := f.open(cmd)
	if err != nil {
		return nil, err
	}
	return loadFrom(cmd, from, gates...)
}

// loadFrom prints the problems of a policy folder that fails the lint.
func loadFrom(cmd *cobra.Command, from *source.Source, gates ...bundles.Gate) ([]*bundles.Bundle, error) {
	loaded, err := from.Load(cmd.Context(), gates...)
	if lint, ok := errors.AsType[*source.LintError](err); ok {
		fmt.Fprint(cmd.ErrOrStderr(), report.Problems(lint.Dir, lint.Problems))
	}
	return loaded, err
}
