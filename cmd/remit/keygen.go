package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/atomicfile"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/signedtag"
)

func init() { register(newKeygenCommand) }

func newKeygenCommand() *cobra.Command {
	var out, kind string
	cmd := &cobra.Command{
		Use:     "keygen --out DIR",
		Short:   "Make the key pair that signs and verifies bundles, or the gate's tag",
		Long:    "Writes an ES256 key pair as PEM: signing.key, which only you can read, and signing.pub.\nWith --kind tag it writes an OpenPGP pair for the gate's signed tag: tag.key and tag.pub.\nIt never overwrites a key.",
		Example: "  remit keygen --out keys\n  remit keygen --kind tag --out keys",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if kind == "tag" {
				return writeTagKey(cmd, out)
			}
			privatePath, publicPath := filepath.Join(out, "signing.key"), filepath.Join(out, "signing.pub")
			if err := writeKeyPair(privatePath, publicPath, bundles.GenerateKey); err != nil {
				return err
			}
			key, err := bundles.LoadSigningKey(privatePath)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "made key %s\n  %s  signs (--key); keep it secret\n  %s  verifies (--trust); give it to every client\n",
				key.ID(), privatePath, publicPath)
			return nil
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "`folder` to write the two files to")
	choiceFlag(cmd, &kind, "kind", "what the key signs", "policy", "tag")
	requireFlags(cmd, "out")
	return cmd
}

func writeTagKey(cmd *cobra.Command, out string) error {
	privatePath, publicPath := filepath.Join(out, "tag.key"), filepath.Join(out, "tag.pub")
	if err := writeKeyPair(privatePath, publicPath, signedtag.GenerateKey); err != nil {
		return err
	}
	text, err := os.ReadFile(privatePath)
	if err != nil {
		return err
	}
	key, err := signedtag.ParseKey(string(text))
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "made key %s\n  %s  signs the tag of one branch (gate.tag.key); keep it secret\n  %s  verifies it; give it to the reconciler\n",
		key.Fingerprint(), privatePath, publicPath)
	return nil
}

func writeKeyPair(privatePath, publicPath string, generate func() (private, public []byte, err error)) error {
	for _, path := range []string{privatePath, publicPath} {
		if _, err := os.Lstat(path); err == nil {
			return diag.WithHint(fmt.Errorf("%s exists already", path), "choose another --out; clients may still depend on that key")
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	private, public, err := generate()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(privatePath), 0o755); err != nil {
		return err
	}
	if err := atomicfile.Write(privatePath, private, 0o600); err != nil {
		return err
	}
	return atomicfile.Write(publicPath, public, 0o644)
}
