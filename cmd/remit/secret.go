package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/redact"
)

const maxSecretBytes = 1 << 20

// readSecret returns the text of file or, if file is "", of the environment
// variable; "" if neither is set. No secret is taken from an argument, where
// every user of the machine could read it.
func readSecret(variable, file string) (string, error) {
	if file == "" {
		return strings.TrimSpace(os.Getenv(variable)), nil
	}
	text, err := readSmallFile(file)
	if err != nil {
		return "", err
	}
	if len(text) == 0 {
		return "", diag.WithHint(fmt.Errorf("%s is empty", file), "put the secret in it, or set "+variable+" instead")
	}
	return string(text), nil
}

// readSmallFile reads a token, key or certificate as UTF-8 without surrounding
// space, whichever editor or shell saved it.
func readSmallFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, redact.FileError(err)
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxSecretBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxSecretBytes {
		return nil, fmt.Errorf("%s is over 1 MiB, too large for a token, key or certificate", name)
	}
	return bytes.TrimSpace(text), nil
}
