package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/redact"
)

// jwt matches a JSON Web Token, whose header and claims both start with {" in base64.
var jwt = regexp.MustCompile(`eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+`)

// conceal keeps out of an error the secrets that a flag, its variable or an argument may have been given
// by mistake: credentials in a URL, an OIDC token, and the secret itself in place of the name of its file.
// It knows a flag that takes a file by the word `file` in its usage, so a new flag needs no more than that.
func conceal(cmd *cobra.Command, err error) error {
	message, hint := err.Error(), diag.Hint(err)
	var secrets redact.Values
	hideURL := func(value string) {
		message, hint = strings.ReplaceAll(message, value, redact.URL(value)), strings.ReplaceAll(hint, value, redact.URL(value))
		secrets.AddURL(value)
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		placeholder, _ := pflag.UnquoteUsage(flag)
		for _, value := range valuesOf(flag) {
			if placeholder == "file" && mayBeSecret(value) {
				message = hideFileName(message, value)
				if strings.Contains(message, redact.HiddenName) {
					hint = fmt.Sprintf("%s takes the name of a file that exists, and not what the file holds", nameAsGiven(cmd, flag))
				}
			}
			hideURL(value)
		}
	})
	for _, argument := range cmd.Flags().Args() {
		hideURL(argument)
	}
	scrub := func(text string) string {
		return jwt.ReplaceAllLiteralString(redact.Credentials(secrets.Scrub(text)), redact.Mask)
	}
	return diag.WithHint(errors.New(scrub(message)), scrub(hint))
}

func valuesOf(flag *pflag.Flag) []string {
	if list, repeats := flag.Value.(pflag.SliceValue); repeats {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}

func mayBeSecret(fileName string) bool {
	_, err := os.Lstat(fileName)
	return err != nil && redact.FileName(fileName) != fileName
}

// hideFileName hides a name where an error about a file has it. A long one cannot be
// a word of the message, so that is hidden wherever it stands, quoted or not.
func hideFileName(message, name string) string {
	const longerThanAWord = 16
	if len(name) >= longerThanAWord {
		var spellings redact.Values
		spellings.Add(name)
		return spellings.Replace(message, redact.HiddenName)
	}
	inPathError := regexp.MustCompile(`\b(open|stat) ` + regexp.QuoteMeta(strings.ToValidUTF8(name, "\uFFFD")) + `: `)
	return inPathError.ReplaceAllString(message, "$1 "+redact.HiddenName+": ")
}

func nameAsGiven(cmd *cobra.Command, flag *pflag.Flag) string {
	if onCommandLine(cmd, flag.Name) {
		return "--" + flag.Name
	}
	return variableFor(flag.Name)
}
