package redact

import (
	"errors"
	"io/fs"
	"regexp"
)

// HiddenName stands in for a file's name that may be a secret, given by mistake in place of its file.
const HiddenName = "(a name that is not shown, as it may be the secret itself)"

var (
	// A path either starts as only paths do, or ends as the files that Remit reads do.
	plainPath = regexp.MustCompile(`^(\.\.?/|~/|/([a-z]+|Users)/)[^\n]*$|^[^\n:=]*\.(key|pub|pem|crt|token|txt|json|ya?ml|conf|gz)$`)
	// A key's END line may have been cut off, in which case the rest of the text goes.
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)`)
	remitToken = regexp.MustCompile(`remit_[A-Z2-7]{26}`)
)

// FileName gives the name of a file that was not found, or [HiddenName] unless it is plainly a path.
// A password can look like any word, so it is paths that are recognised and not secrets.
func FileName(name string) string {
	if name == "" || plainPath.MatchString(name) && !privateKey.MatchString(name) {
		return name
	}
	return HiddenName
}

// FileError applies [FileName] to the error of opening a file. Call it before the error is wrapped.
func FileError(err error) error {
	failed, ok := errors.AsType[*fs.PathError](err)
	if !ok || errors.Is(err, fs.ErrPermission) || failed.Op == "read" {
		return err // The file exists.
	}
	return &fs.PathError{Op: failed.Op, Path: FileName(failed.Path), Err: failed.Err}
}

// Credentials masks what is a secret by its form alone: a private key in PEM, and a token that Remit issued.
func Credentials(text string) string {
	return remitToken.ReplaceAllString(privateKey.ReplaceAllString(text, Mask), Mask)
}
