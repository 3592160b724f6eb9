package source

import (
	"context"
	"fmt"
	"io/fs"
	"os"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/gitrepo"
)

// PolicyFS opens a policy directory.
func PolicyFS(dir string) (fs.FS, error) {
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a folder", dir)
	}
	if err != nil {
		return nil, diag.WithHint(fmt.Errorf("reading the policy: %w", err),
			"name the folder that holds cluster/, forge/ or remit.yaml; 'remit init DIR' makes one")
	}
	return os.DirFS(dir), nil
}

// PolicyCommit returns the commit that holds exactly the policy in dir, or "".
// Keys and build output that lie beside the policy do not count as changes.
func PolicyCommit(ctx context.Context, dir string) string {
	return gitrepo.Open(dir).CleanHead(ctx, "remit.yaml", "cluster", "forge", "lib")
}
