package attribute

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
)

// followed is how a cluster came by a commit.
type followed struct {
	// branch is the one that the cluster follows, even if it has since lost the commit. Under a pin it is one that has the commit.
	branch string
	pin    api.Pin
	// guessed says that branch is only one that has the commit, which may have been made from another.
	guessed bool
}

// follow works out what a source follows from what its agent says, and from the repository's branches and tags.
func (m *mirror) follow(ctx context.Context, commit string, source api.UnitSource) (f followed, err error) {
	refs, err := m.refs(ctx)
	if err != nil {
		return f, err
	}
	if f.branch, f.pin = resolveName(source, commit, refs); f.branch != "" {
		return f, nil
	}
	if f.branch, err = m.defaultBranch(ctx); err != nil || source.Pin == (api.Pin{Kind: api.PinRevision, Name: "HEAD"}) {
		return f, err
	}
	holders, err := m.refs(ctx, "--contains="+commit)
	if err != nil || slices.Contains(holders, "refs/heads/"+f.branch) {
		return f, err
	}
	if len(holders) == 0 {
		return f, fmt.Errorf("commit %s %w", forge.Short(commit), errStray)
	}
	if other, isBranch := strings.CutPrefix(holders[0], "refs/heads/"); isBranch {
		f.branch, f.guessed = other, true
	}
	return f, nil
}

// resolveName gives the branch or the pin that a source names. Both are empty if it names neither.
func resolveName(source api.UnitSource, commit string, refs []string) (branch string, pin api.Pin) {
	name, _, named := strings.Cut(source.Attempted.Name, "@sha")
	argo := source.Pin.Kind == api.PinRevision
	if argo {
		name, named = source.Pin.Name, source.Pin.Name != "HEAD"
	} else if source.Pin.Kind != "" {
		return "", source.Pin
	}
	branch, tag := strings.TrimPrefix(name, "refs/heads/"), strings.TrimPrefix(name, "refs/tags/")
	switch {
	case !named:
	case slices.Contains(refs, "refs/heads/"+branch):
		return branch, api.Pin{}
	case slices.Contains(refs, "refs/tags/"+tag):
		return "", api.Pin{Kind: api.PinTag, Name: tag}
	case argo && strings.HasPrefix(commit, name):
		return "", api.Pin{Kind: api.PinCommit, Name: name}
	case argo && strings.ContainsAny(name, "*^~<>=") || argo && strings.HasSuffix(name, ".x"):
		return "", api.Pin{Kind: api.PinRange, Name: name}
	}
	return "", api.Pin{}
}

// refs lists the branches and then the tags, by their full names.
func (m *mirror) refs(ctx context.Context, filter ...string) ([]string, error) {
	out, err := m.Run(ctx, slices.Concat([]string{"for-each-ref", "--format=%(refname)"}, filter, []string{"refs/heads", "refs/tags"})...)
	return strings.Fields(string(out)), err
}

func (m *mirror) defaultBranch(ctx context.Context) (name string, err error) {
	if m.main == "" {
		m.main, err = m.client.DefaultBranch(ctx)
	}
	return m.main, err
}

// onMainLine reports whether a commit is on the default branch's line of first parents.
func (m *mirror) onMainLine(ctx context.Context, commit string) (bool, error) {
	main, err := m.defaultBranch(ctx)
	if err != nil || !m.Contains(ctx, "refs/heads/"+main, commit) {
		return false, err
	}
	line, err := m.Commits(ctx, "refs/heads/"+main, "--first-parent", fmt.Sprint("--max-count=", maxCommits))
	return slices.Contains(line, commit), err
}
