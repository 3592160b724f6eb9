package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/atomicfile"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/evidence"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/yamldoc"
)

func init() { register(newEvidenceCommand) }

type evidenceFlags struct {
	server             serverFlags
	trust              []string
	want               evidence.Selection
	file, save, format string
}

func newEvidenceCommand() *cobra.Command {
	var f evidenceFlags
	cmd := &cobra.Command{
		Use:   "evidence [COMMIT | FROM..TO]",
		Short: "Verify and export the gate's signed statements on what landed",
		Long: `Verify the statements that the server's gate signed on a commit, or on a range.

It checks each signature, that the statements chain without a gap, and that each
verdict follows from the facts and the policy that it names. Without a commit it
takes the whole record. In a checkout, a branch or a tag can stand for its commit.

Exits 0 if every change passed or was accepted. Exits 1 if one was refused, or the
evidence was altered, and 2 if one was not observed or has no statement.`,
		Example: `  remit evidence --server https://remit.example.com --trust signing.pub 0dac3919
  remit evidence --server https://remit.example.com --trust signing.pub v1.4..main --format csv
  remit evidence --server https://remit.example.com --trust signing.pub --save 2026.json
  remit evidence --file 2026.json --trust signing.pub`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	f.server.add(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.trust, "trust", nil, "public key `file` of the statements and of the policy (repeatable)")
	flags.StringVar(&f.want.Repository, "repo", "", "the repository, as `OWNER/NAME`, if the server gates several")
	flags.StringVar(&f.want.Branch, "branch", "", "the `branch` (default: the default branch)")
	flags.StringVar(&f.save, "save", "", "also write the statements, their facts and their policies to this `file`")
	flags.StringVar(&f.file, "file", "", "verify this `file` from --save, without a server")
	choiceFlag(cmd, &f.format, "format", "output format", report.Text, report.JSON, evidence.CSV)
	return cmd
}

func (f *evidenceFlags) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	trust, err := bundles.LoadTrust(f.trust...)
	if err != nil {
		return err
	}
	if len(args) > 0 {
		if err := f.selectRange(ctx, args[0]); err != nil {
			return err
		}
	}
	dossier, err := f.load(ctx)
	if err != nil {
		return err
	}
	changes, err := evidence.Check(ctx, dossier, f.want, trust)
	if errors.Is(err, evidence.ErrInvalid) {
		return refused(err)
	}
	if err == nil && f.save != "" {
		var out bytes.Buffer
		if err = report.WriteJSON(&out, dossier); err == nil {
			err = atomicfile.Write(f.save, out.Bytes(), 0o600)
		}
	}
	if err == nil {
		err = evidence.Write(cmd.OutOrStdout(), f.format, changes)
	}
	if err != nil {
		return err
	}
	return map[evidence.Result]error{evidence.Refused: errRefused, evidence.NotObserved: errUndecided}[evidence.Worst(changes)]
}

func (f *evidenceFlags) selectRange(ctx context.Context, text string) error {
	from, to, isRange := strings.Cut(text, "..")
	if f.want.Single = !isRange; !isRange {
		from, to = "", text
	}
	for into, revision := range map[*string]string{&f.want.From: from, &f.want.To: to} {
		if *into = strings.ToLower(revision); revision == "" || evidence.IsCommit(*into) {
			continue
		}
		var err error
		if *into, err = gitrepo.Open(".").Resolve(ctx, revision); err != nil {
			return diag.WithHint(fmt.Errorf("%q is neither a commit's id nor a name that git knows here", revision), "give at least seven digits of the id, or run this in a checkout")
		}
	}
	return nil
}

func (f *evidenceFlags) load(ctx context.Context) (dossier evidence.Dossier, err error) {
	if f.file != "" {
		raw, err := os.ReadFile(f.file)
		if err != nil {
			return dossier, err
		}
		if raw, err = yamldoc.Text(raw); err == nil {
			err = json.Unmarshal(raw, &dossier)
		}
		if err != nil {
			return dossier, diag.WithHint(fmt.Errorf("%s is not a file of evidence: %w", f.file, err), "--file takes what --save wrote")
		}
		return dossier, nil
	}
	connection, err := f.server.connect()
	if err != nil {
		return dossier, err
	}
	client, from := api.NewClient(connection.URL, connection.Token, connection.HTTP), f.want.From
	if f.want.Single {
		from = f.want.To
	}
	if dossier.Statements, err = client.Statements(ctx, f.want.Repository, f.want.Branch, from, f.want.To); err != nil {
		return dossier, err
	}
	dossier.Policies = map[string]api.Archives{}
	for _, id := range dossier.Releases() {
		if dossier.Policies[id.String()], err = client.Archives(ctx, id); err != nil {
			return dossier, err
		}
	}
	return dossier, nil
}
