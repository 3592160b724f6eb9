package main

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remit/remit/internal/diag"
)

// Each flag of each command is given each secret, and fails as code that quotes its input would.
func TestNoFlagRepeatsASecret(t *testing.T) {
	const marker = "s3cr3tXY"
	inPlaceOfAFile := []string{marker, "ghp_" + marker + "0123456789", "apiVersion: v1\nusers: [{token: " + marker + "}]\n"}
	anywhere := []string{
		"-----BEGIN PRIVATE KEY-----\n" + marker + "\n-----END PRIVATE KEY-----",
		"HTTPS://bot:a/" + marker + "@example.com/a.git", "https://example.com/a.git?private_token=" + marker,
	}
	files := 0
	walkCommands(newRootCommand(), func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if _, isChoice := flag.Value.(choice); isChoice || !strings.HasPrefix(flag.Value.Type(), "string") {
				return
			}
			secrets := anywhere
			placeholder, _ := pflag.UnquoteUsage(flag)
			if placeholder == "file" || strings.HasSuffix(flag.Name, "-file") || strings.HasSuffix(flag.Name, "key") {
				secrets, files = append(inPlaceOfAFile, anywhere...), files+1
			}
			for _, secret := range secrets {
				if err := cmd.Flags().Set(flag.Name, secret); err != nil {
					t.Fatal(err)
				}
				_, err := os.Open(secret)
				var printed bytes.Buffer
				printError(&printed, conceal(cmd, err))
				if strings.Contains(printed.String(), marker) {
					t.Errorf("%s --%s printed %s", cmd.CommandPath(), flag.Name, &printed)
				}
			}
		})
	})
	if files < 20 {
		t.Errorf("only %d flags take a file", files)
	}
}

func TestAShortFileNameDoesNotGarbleTheMessage(t *testing.T) {
	cmd := newBuildCommand()
	if err := cmd.Flags().Set("key", "key"); err != nil {
		t.Fatal(err)
	}
	err := conceal(cmd, diag.WithHint(errors.New("the key is missing"), "make a key"))
	if err.Error() != "the key is missing" || diag.Hint(err) != "make a key" {
		t.Errorf("got %v; %s", err, diag.Hint(err))
	}
}
