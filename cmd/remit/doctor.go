package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/doctor"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/routing"
)

func init() { register(newDoctorCommand) }

type doctorFlags struct {
	src                             sourceFlags
	routing, adminTokenFile, format string
}

func newDoctorCommand() *cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor --routing FILE",
		Short: "Check that each gated repository's protection makes the gate hold",
		Long: `Read the protection of each repository that has a gate in the routing file, and
say what is missing and how to set it. It changes nothing.

It signs in with the routing file's own secrets. Forges show some settings only to
an administrator: REMIT_ADMIN_TOKEN, if set, reads those. With a policy, it also
looks for the teams that the rules name.

Exits 0 if all is in order, 1 if something is missing, and otherwise 2 if
something could not be read.`,
		Example: `  remit doctor --routing routing.yaml --policy ./policy
  remit doctor --routing routing.yaml --server https://remit.example.com --trust signing.pub --admin-token-file admin.token`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.src.add(cmd)
	cmd.Flags().StringVar(&f.routing, "routing", "", "the routing `file`, as for remit serve")
	cmd.Flags().StringVar(&f.adminTokenFile, "admin-token-file", "", "`file` that holds a forge administrator's token (or set REMIT_ADMIN_TOKEN)")
	choiceFlag(cmd, &f.format, "format", "output format", report.Text, report.JSON)
	requireFlags(cmd, "routing")
	return cmd
}

func (f *doctorFlags) run(cmd *cobra.Command) error {
	config, err := routing.Load(f.routing)
	if err != nil {
		return err
	}
	admin, err := readSecret("REMIT_ADMIN_TOKEN", f.adminTokenFile)
	if err != nil {
		return fmt.Errorf("reading the administrator's token: %w", err)
	}
	var policy *bundles.Bundle
	if f.src.given() {
		if policy, err = f.src.load(cmd, bundles.GateForge); err != nil {
			return err
		}
	}
	reports, err := doctor.ExamineAll(cmd.Context(), config, policy, admin)
	if err == nil {
		err = doctor.Write(cmd.OutOrStdout(), f.format, reports)
	}
	var all []doctor.Check
	for _, r := range reports {
		all = append(all, r.Checks...)
	}
	switch {
	case err != nil:
		return err
	case doctor.Count(all, doctor.Missing) > 0:
		return errRefused
	case doctor.Count(all, doctor.Unknown) > 0:
		return errUndecided
	}
	return nil
}
