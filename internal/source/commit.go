package source

import (
	"context"
	"os/exec"
	"strings"
)

// Commit returns HEAD of the git checkout that holds the policy directory, or ""
// if git knows of none, and whether the policy's files differ from that commit.
func Commit(ctx context.Context, dir string) (commit string, modified bool) {
	git := func(args ...string) (string, error) {
		out, err := exec.CommandContext(ctx, "git", append([]string{"--no-optional-locks", "-C", dir}, args...)...).Output()
		return strings.TrimSpace(string(out)), err
	}
	commit, err := git("rev-parse", "--verify", "--quiet", "HEAD^{commit}")
	if err != nil {
		return "", false
	}
	changes, err := git("status", "--porcelain", "--untracked-files=all", "--", "remit.yaml", "cluster", "forge", "lib")
	return commit, err != nil || changes != ""
}
