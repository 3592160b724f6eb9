package packs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/yamldoc"
)

// RecordFile lists what was copied into a policy. Its name starts with a dot, so the compiler skips it.
const RecordFile = ".remit-packs"

const recordHeader = "# What remit add copied. Commit this file: it tells your edits from a newer version of a pack.\n"

// record maps the path of each copied file to the digest that it had then.
type record map[string]string

var recordLine = regexp.MustCompile(`^([0-9a-f]{64})\s+(\S+)$`)

func readRecord(dir string) (record, error) {
	name, r := filepath.Join(dir, RecordFile), record{}
	raw, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	text, err := yamldoc.Text(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		fields := recordLine.FindStringSubmatch(line)
		if fields == nil || !fs.ValidPath(fields[2]) {
			err := fmt.Errorf("%s:%d: the line is not a SHA-256 digest and a path", name, i+1)
			return nil, diag.WithHint(err, "restore the file from git, or delete the line; a file that has no line is never replaced")
		}
		r[fields[2]] = fields[1]
	}
	return r, nil
}

func (r record) bytes() []byte {
	text := []byte(recordHeader)
	for _, name := range slices.Sorted(maps.Keys(r)) {
		text = fmt.Appendf(text, "%s  %s\n", r[name], name)
	}
	return text
}

// plainText undoes a change of line ends or encoding, which is no edit. What is not text is left as it is.
func plainText(content []byte) []byte {
	if text, err := yamldoc.Text(content); err == nil {
		return text
	}
	return content
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
