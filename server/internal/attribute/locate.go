package attribute

import (
	"context"
	"slices"
	"strings"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/codeowners"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/yamldoc"
)

const (
	linesAround  = 4
	maxLineBytes = 200
)

// locate gives the line that set a field of the object, and the owners of its file.
func (h *history) locate(ctx context.Context, object *placed, path []string) (*api.Location, []string, error) {
	at, commit := object.Locate(path...), object.in.commit
	if at.File == "" {
		return nil, nil, nil
	}
	location := &api.Location{File: at.File, Line: at.Line, Commit: commit, URL: h.repository.place.FileURL(commit, at.File, at.Line)}
	// Beside a chart's value, or a Secret's field, there may be a password.
	if object.Value.Text("kind") != "Secret" && !object.besideValues(at.File) && at.Line > 0 {
		if raw, err := h.git.ReadFile(ctx, commit, at.File); err == nil { // A remote base has no file here.
			location.Lines = surrounding(raw, at.Line)
		}
	}
	// A file that has since been removed belongs to whoever owns its path now.
	commit = h.commits[0]
	if h.git.owners[commit] == nil {
		file, err := codeowners.AtCommit(ctx, codeowners.Dialect(h.repository.place.Kind), h.git.Repo, commit)
		if err != nil {
			file = &codeowners.File{} // The forge ignores a file that it cannot read, too.
		}
		h.git.owners[commit] = file
	}
	return location, h.git.owners[commit].Owners(at.File), ctx.Err()
}

// besideValues reports whether a line lies in a chart's values, or in the unit that holds them.
func (p *placed) besideValues(file string) bool {
	kinds := []string{api.KindHelmRelease, api.KindApplication, "ApplicationSet"}
	if slices.Contains(kinds, p.Value.Text("kind")) {
		return true
	}
	if p.Root == nil || !slices.Contains(kinds, p.Root.Unit.Kind) {
		return false
	}
	// An Application's plain or kustomize files are safe to show. What it sets itself lies outside its path.
	isChart := slices.ContainsFunc(p.Root.Inputs, func(name string) bool { return strings.HasPrefix(name, p.Root.Path+"/templates/") })
	return p.Root.Unit.Kind == api.KindHelmRelease || isChart || !strings.HasPrefix(file, p.Root.Path+"/")
}

// surrounding returns the lines around one, as far as they are in its YAML document. It gives none if that may hold a Secret.
func surrounding(raw []byte, line int) (lines []api.SourceLine) {
	text, err := yamldoc.Text(raw)
	if err != nil {
		return nil
	}
	all := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	isDivider := func(text string) bool { return strings.HasPrefix(text, "---") }
	first, last := min(line, len(all))-1, min(line, len(all))
	for first > 0 && !isDivider(all[first]) {
		first--
	}
	for last < len(all) && !isDivider(all[last]) {
		last++
	}
	if redact.MayHoldSecret(strings.Join(all[first:last], "\n")) {
		return nil
	}
	for n := max(1, line-linesAround); n <= min(len(all), line+linesAround); n++ {
		switch divider := isDivider(all[n-1]); {
		case divider && n > line:
			return lines
		case divider:
			lines = nil
		default:
			lines = append(lines, api.SourceLine{Number: n, Text: report.Clip(report.Clean(strings.TrimRight(all[n-1], "\r")), maxLineBytes)})
		}
	}
	return lines
}
