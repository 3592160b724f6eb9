package follow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"
	"time"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/redact"
)

// Location says where the policy is.
type Location struct {
	// Policy is a directory or a git URL. A bare repository, or a directory given with a Ref, is read through git.
	Policy   string
	Ref      string
	Subdir   string
	GitToken string
}

// Source is a policy that changes.
type Source interface {
	// look returns the present state, cheaply.
	look(ctx context.Context) (state, error)
	// period is how often to look unless told otherwise.
	period() time.Duration
	// Contains reports whether commit is an ancestor of tip, and whether the source has both, so that it can tell.
	Contains(ctx context.Context, tip, commit string) (contains, known bool)
	fmt.Stringer
}

// state is one version of a policy.
type state struct {
	fingerprint string
	// read returns the files, which no longer change, and their commit if they have one.
	read func(ctx context.Context) (files fstest.MapFS, commit string, err error)
}

// errInFlux says that the files are being written, and should be left alone for now.
var errInFlux = errors.New("the policy is changing")

// OpenSource checks a location. A copy of a git repository is kept in cacheDir.
func OpenSource(ctx context.Context, at Location, cacheDir string) (Source, error) {
	subdir := path.Clean(strings.Trim(filepath.ToSlash(at.Subdir), "/"))
	if !fs.ValidPath(subdir) {
		return nil, fmt.Errorf("the sub-folder %q leads out of the policy", at.Subdir)
	}
	if !gitrepo.IsURL(at.Policy) {
		if info, err := os.Stat(at.Policy); err != nil || !info.IsDir() {
			return nil, diag.WithHint(fmt.Errorf("the policy %s is neither a directory nor a git URL", redact.URL(at.Policy)), "start one with: remit init DIR")
		}
		if at.Ref == "" && !isBareRepository(at.Policy) {
			return dirSource(filepath.Join(at.Policy, subdir)), nil
		}
	}
	remote := gitrepo.Remote{URL: at.Policy, Token: at.GitToken}
	repo, err := gitrepo.Mirror(ctx, cacheDir, remote)
	if err != nil {
		return nil, fmt.Errorf("prepare a copy of %s: %w", remote, err)
	}
	if subdir == "." {
		subdir = ""
	}
	return gitSource{repo: repo, remote: remote, ref: at.Ref, subdir: subdir}, nil
}

func isBareRepository(dir string) bool {
	_, head := os.Stat(filepath.Join(dir, "HEAD"))
	_, objects := os.Stat(filepath.Join(dir, "objects"))
	return head == nil && objects == nil
}

// isHidden covers .git, editors' files, and the ..data folders behind a mounted ConfigMap.
func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.Contains(name, "/.") }

func isPolicyFile(name string) bool {
	return slices.Contains([]string{".rego", ".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

// inRuleFolder reports whether leaving out a path could leave out a rule.
func inRuleFolder(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return top == "cluster" || top == "forge" || top == "lib"
}
