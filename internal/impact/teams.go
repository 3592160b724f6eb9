package impact

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/remit/remit/internal/codeowners"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/routing"
)

// Owners finds the team of a change as the server does for a denial.
type Owners struct {
	config          *routing.Config // Nil gives the code owners themselves.
	top, repository string
	file            *codeowners.File
}

// FindOwners reads the CODEOWNERS of the work tree that holds path, if there is one. Path is empty for a live cluster.
// The dialect is that of the routing file's forge for the repository, or else the one given.
func FindOwners(ctx context.Context, config *routing.Config, path string, dialect codeowners.Dialect) (*Owners, error) {
	o := &Owners{config: config, file: &codeowners.File{}}
	if path == "" || path == "-" {
		return o, nil
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		path = filepath.Dir(path)
	}
	o.top = path
	repo := gitrepo.Open(path)
	if out, err := repo.Run(ctx, "rev-parse", "--show-cdup"); err == nil {
		o.top = filepath.Join(path, strings.TrimSpace(string(out)))
	}
	if origin, err := repo.Run(ctx, "remote", "get-url", "origin"); err == nil && config != nil {
		for _, host := range config.Forges {
			for _, listed := range host.Repositories {
				if place, err := host.Locate(listed); err == nil && remote.RepositoryID(place.CloneURL()) == remote.RepositoryID(strings.TrimSpace(string(origin))) {
					o.repository, dialect = listed.Name, codeowners.Dialect(host.Kind)
				}
			}
		}
	}
	var err error
	if o.top, err = filepath.Abs(o.top); err == nil {
		o.file, err = codeowners.Load(dialect, os.DirFS(o.top))
	}
	return o, err
}

// Of returns the change's teams.
func (o *Owners) Of(c Change) []string {
	subject := routing.Subject{Repository: o.repository, Namespace: c.Namespace(), Cluster: c.Cluster}
	if absolute, err := filepath.Abs(c.File); err == nil && c.File != "" {
		if file, err := filepath.Rel(o.top, absolute); err == nil && filepath.IsLocal(file) {
			subject.File = filepath.ToSlash(file)
			subject.Owners = o.file.Owners(subject.File)
		}
	}
	if o.config == nil {
		return subject.Owners
	}
	return o.config.TeamsOf(subject)
}
