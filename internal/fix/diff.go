package fix

import (
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/yamldoc"
)

// Diff gives the edits as a unified diff, which git can apply unless the lines around an edit had to be masked.
func (p *Plan) Diff() string {
	var out strings.Builder
	for _, file := range p.Files {
		secrets := secretsIn(file.Before)
		for line := range strings.Lines(udiff.Unified("a/"+file.Name, "b/"+file.Name, printable(file.Before), printable(file.After))) {
			text := strings.TrimRight(line, "\r\n")
			out.WriteString(report.Clean(secrets.Scrub(text)) + line[len(text):])
		}
	}
	return out.String()
}

// printable keeps UTF-8 as it is, line ends included, and converts the rest.
func printable(raw []byte) string {
	if text, err := yamldoc.Text(raw); err == nil && (!utf8.Valid(raw) || strings.ContainsRune(string(raw), 0)) {
		return string(text)
	}
	return string(raw)
}

// secretsIn gives the values of the Secrets in a file, and each line of them, since a diff may show only some lines.
func secretsIn(raw []byte) (secrets redact.Values) {
	docs, _ := yamldoc.Parse(raw) // It was edited, so it parses.
	for _, doc := range docs {
		for _, object := range append(nested.List(doc.Value, "items"), doc.Value) {
			secrets.AddObject(nested.Map(object))
		}
		for _, generator := range nested.List(doc.Value, "secretGenerator") {
			for _, literal := range nested.List(generator, "literals") {
				_, value, _ := strings.Cut(nested.Text(literal), "=")
				secrets.Add(value)
			}
		}
	}
	// A folded value is broken at any of its spaces.
	for _, value := range secrets {
		for word := range strings.FieldsSeq(value) {
			secrets.Add(word)
		}
	}
	for _, doc := range docs {
		secrets.AddEmbedded(nested.Map(doc.Value))
	}
	for _, value := range secrets {
		for line := range strings.Lines(value) {
			secrets.Add(line)
		}
	}
	return secrets
}
