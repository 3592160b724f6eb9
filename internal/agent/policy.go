package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/internal/source"
)

// folderPoll is how often a folder is looked at for a new policy.
const folderPoll = 2 * time.Second

// policySource keeps a cluster bundle current.
type policySource interface {
	Run(ctx context.Context)
	Active() *bundles.Bundle
	Status() bundles.ClientStatus
}

func (a *agent) newPolicySource() (policySource, error) {
	if a.Source.PolicyDir != "" {
		p := &policyFolder{source: a.Source, changed: a.changed}
		p.status.Store(&bundles.ClientStatus{})
		return p, nil
	}
	from, path := *a.Source, filepath.Join(a.Source.BundlesDir, source.FileName(bundles.GateCluster))
	if !from.IsRemote() {
		from.Server = &source.Connection{URL: folderURL, HTTP: &http.Client{Transport: bundleFile(path)}}
	}
	options := from.ClientOptions(bundles.GateCluster)
	options.OnActivate = func(*bundles.Bundle) { a.changed.send() }
	options.OnError = func(err error) {
		// The client's status holds every other error until it is over.
		if strings.HasPrefix(err.Error(), "refused the saved bundle") {
			a.Log.Warn(err.Error())
		}
		a.changed.send()
	}
	options.State = a.state
	if a.Source.IsRemote() {
		return bundles.NewClient(options)
	}
	options.PollInterval = folderPoll
	client, err := bundles.NewClient(options)
	return bundleFolder{client, path}, err
}

// bundleFolder follows signed bundles on disk with the client that follows a
// server, and so has the same protection against rollback.
type bundleFolder struct {
	*bundles.Client
	path string
}

// folderURL is never dialled: bundleFile answers for it.
const folderURL = "http://bundles.invalid"

var folderAddress = regexp.MustCompile(`(Get )?"?` + regexp.QuoteMeta(folderURL) + `[^\s":]*"?`)

// Status names the file where the client's errors name its address.
func (b bundleFolder) Status() bundles.ClientStatus {
	status := b.Client.Status()
	if status.Err != nil {
		status.Err = errors.New(folderAddress.ReplaceAllLiteralString(status.Err.Error(), b.path))
	}
	return status
}

// bundleFile answers every request with the file at this path.
type bundleFile string

func (path bundleFile) RoundTrip(request *http.Request) (*http.Response, error) {
	signed, err := signedpair.ReadArchive(string(path))
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{}, Request: request,
		Body: io.NopCloser(bytes.NewReader(signed)), ContentLength: int64(len(signed)),
	}, nil
}

// policyFolder follows an unsigned policy directory. While that fails the lint, the last good policy stays.
type policyFolder struct {
	source  *source.Source
	changed signal
	active  atomic.Pointer[bundles.Bundle]
	status  atomic.Pointer[bundles.ClientStatus]
}

func (p *policyFolder) Active() *bundles.Bundle      { return p.active.Load() }
func (p *policyFolder) Status() bundles.ClientStatus { return *p.status.Load() }

func (p *policyFolder) Run(ctx context.Context) {
	for seen := ""; ; {
		status := p.Status()
		if now := fingerprint(p.source.PolicyDir); now != seen {
			seen, status.Err = now, p.load(ctx)
			p.status.Store(new(status))
			p.changed.send()
		}
		if status.Err == nil {
			p.status.Store(&bundles.ClientStatus{LastContact: time.Now()})
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(folderPoll):
		}
	}
}

func (p *policyFolder) load(ctx context.Context) error {
	loaded, err := p.source.Load(ctx, bundles.GateCluster)
	if err != nil {
		return diag.WithHint(err, "the last good policy stays in force; `remit lint "+p.source.PolicyDir+"` shows the problems")
	}
	if active := p.Active(); active == nil || active.Info().Revision != loaded[0].Info().Revision {
		p.active.Store(loaded[0])
	}
	return nil
}

// fingerprint changes when a file in dir does.
func fingerprint(dir string) string {
	digest := sha256.New()
	fsys := os.DirFS(dir)
	// Errors go into the digest, and compiling reports them.
	_ = fs.WalkDir(fsys, ".", func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if info, err := fs.Stat(fsys, path); err != nil {
			fmt.Fprintln(digest, path, err)
		} else {
			fmt.Fprintln(digest, path, info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	return string(digest.Sum(nil))
}
