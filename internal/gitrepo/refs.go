package gitrepo

import (
	"context"
	"fmt"
	"strings"
)

// Ref is a full name, such as refs/heads/main, and the object that it points at.
type Ref struct{ Name, ID string }

// RemoteRefs lists a remote's refs that match a pattern, in which * also matches a slash.
func (r *Repo) RemoteRefs(ctx context.Context, remote Remote, patterns ...string) ([]Ref, error) {
	out, err := (&Repo{dir: r.dir, remote: remote}).Run(ctx, append([]string{"ls-remote", "--refs", "--", remote.URL}, patterns...)...)
	if err != nil {
		return nil, fmt.Errorf("list the refs of %s: %w", remote, err)
	}
	var refs []Ref
	for line := range strings.Lines(string(out)) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		refs = append(refs, Ref{Name: name, ID: id})
	}
	return refs, nil
}

// PushTag stores a tag object, given as its text, and points a remote's ref at it. It fails
// unless the ref is still at the id expected, which is empty for none. It returns the tag's id.
func (r *Repo) PushTag(ctx context.Context, remote Remote, ref, object, expected string) (string, error) {
	out, err := r.RunWithInput(ctx, strings.NewReader(object), "hash-object", "-t", "tag", "-w", "--stdin")
	if err != nil {
		return "", err
	}
	id := strings.TrimSpace(string(out))
	_, err = (&Repo{dir: r.dir, remote: remote}).Run(ctx, "push", "--quiet", "--no-follow-tags", "--force-with-lease="+ref+":"+expected, "--", remote.URL, id+":"+ref)
	if err != nil {
		return "", fmt.Errorf("push %s to %s: %w", ref, remote, err)
	}
	return id, nil
}
