package gate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/connect"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/server/internal/isolate"
	"github.com/remit/remit/server/internal/store"
)

// forgeLag is how long a job waits for the forge to record a push.
const forgeLag = 20 * time.Second

// repository is one that has a gate.
type repository struct {
	*Service
	id     string
	host   routing.Forge
	place  forge.Config
	urls   []string
	gate   *routing.Gate
	budget *budget

	signingIn sync.Mutex
	client    forge.Client // It is kept for as long as its tokens are, since it knows whose they are.
	fetching  sync.Mutex
}

func (s *Service) newRepository(host routing.Forge, listed routing.Repository, limit *budget) (*repository, error) {
	place, err := host.Locate(listed)
	place.Transport = limit
	return &repository{
		Service: s, id: remote.RepositoryID(place.CloneURL()), host: host, place: place,
		urls: append([]string{place.CloneURL()}, listed.Aliases...), gate: listed.Gate, budget: limit,
	}, err
}

func (r *repository) checkSecrets(ctx context.Context) error {
	if err := r.Routing.CheckCredentials(r.host); err != nil {
		return err
	}
	if _, err := r.Routing.Read(r.gate.WebhookSecret); err != nil {
		return err
	}
	key, err := r.statementKey()
	if err != nil {
		return err
	}
	if key == nil {
		r.Log.Warn("statements will not be signed; give the gate a key in the routing file, or serve with --key", "repository", r.place.Repo)
	}
	if r.gate.Tag != nil {
		_, err = r.tagKey(ctx)
	}
	return err
}

func (r *repository) signIn(ctx context.Context) (forge.Client, error) {
	config, err := r.Routing.SignIn(ctx, r.host, r.place)
	if err != nil {
		return nil, err
	}
	r.signingIn.Lock()
	defer r.signingIn.Unlock()
	if r.client != nil && r.client.Config().Token == config.Token && r.client.Config().TeamsToken == cmp.Or(config.TeamsToken, config.Token) {
		return r.client, nil
	}
	client, err := connect.Open(config)
	if err == nil {
		r.client = client
	}
	return client, err
}

func (r *repository) channel() string { return cmp.Or(r.gate.Channel, bundles.DefaultChannel) }

// load reads something that the gate remembers of the repository. What was never saved leaves into as it is.
func (r *repository) load(ctx context.Context, name string, into any) error {
	text, err := r.DB.Setting(ctx, "gate/"+r.id+"/"+name)
	if err != nil || text == "" {
		return err
	}
	return json.Unmarshal([]byte(text), into)
}

func (r *repository) save(ctx context.Context, tx *store.Tx, name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return tx.SetSetting(ctx, "gate/"+r.id+"/"+name, string(text))
}

// digest identifies some values, to tell later whether they have changed.
func digest(values ...any) string {
	text, _ := json.Marshal(values) // They are all plain data.
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// run is one attempt at a job.
type run struct {
	*repository
	job           store.GateJob
	client        forge.Client
	defaultBranch string
	release       api.Release
	policy        pr.Policy
	renderer      *isolate.Renderer
}

var errNoRelease = errors.New("there is no release to judge by")

func (r *repository) begin(ctx context.Context, job store.GateJob) (*run, error) {
	releases, err := r.DB.Releases(ctx, r.channel(), 1)
	if err != nil {
		return nil, err
	}
	if len(releases) == 0 {
		return nil, fmt.Errorf("%w in the channel %s", errNoRelease, r.channel())
	}
	pair, err := r.Releases.Open(ctx, releases[0])
	if err != nil {
		return nil, err
	}
	client, err := r.signIn(ctx)
	if err != nil {
		return nil, err
	}
	// This also shows that the token can see the repository, so that "not found" means what it says from here on.
	defaultBranch, err := client.DefaultBranch(ctx)
	if err != nil {
		return nil, err
	}
	return &run{
		repository: r, job: job, client: client, defaultBranch: defaultBranch, release: releases[0],
		policy: pr.Policy{Cluster: pair.Cluster, Forge: pair.Forge}, renderer: isolate.New(r.Routing.Render),
	}, nil
}

// update writes to the database, unless another replica has taken the job over.
func (r *run) update(ctx context.Context, change func(*store.Tx) error) error {
	return r.DB.Update(ctx, func(tx *store.Tx) error {
		if err := tx.RenewGateJob(ctx, r.job, time.Now().Add(claimTime)); err != nil {
			return err
		}
		return change(tx)
	})
}

func (r *run) remote() gitrepo.Remote {
	return gitrepo.Remote{URL: r.place.CloneURL(), Token: r.client.Config().Token}
}

// mirror returns the copy of the repository, which it brings up to date if it lacks the commit.
// Its branches tell the forge what it has, so that fetching a pull request's head brings only what is new.
func (r *run) mirror(ctx context.Context, commit string) (*gitrepo.Repo, error) {
	dir := filepath.Join(r.Dir, "gate", url.QueryEscape(r.id))
	r.fetching.Lock()
	defer r.fetching.Unlock()
	// Without this file, git would look for a repository in the folders above.
	if _, err := os.Stat(filepath.Join(dir, "HEAD")); err == nil {
		if _, err := gitrepo.Open(dir).Resolve(ctx, commit); err == nil {
			return gitrepo.Open(dir), nil
		}
	}
	repo, err := gitrepo.Mirror(ctx, dir, r.remote())
	if err != nil {
		return nil, err
	}
	return gitrepo.Open(dir), repo.Fetch(ctx)
}

// gatherer returns what gathers facts through a client, with a mirror that holds the commit.
func (r *run) gatherer(ctx context.Context, client forge.Client, commit string) (*pr.Gate, error) {
	repo, err := r.mirror(ctx, commit)
	return &pr.Gate{
		Client: client, Repo: repo, Policy: r.policy, CacheDir: filepath.Join(r.Dir, "charts"),
		Patience: forgeLag, AskAlways: true, Render: r.render,
	}, err
}

func (r *run) render(ctx context.Context, dir, revision string, opts render.Options) (*render.Result, error) {
	if opts.URLs = r.urls; opts.Branch == r.gate.TagBranch(r.defaultBranch) && r.gate.Tag != nil {
		opts.Tag = r.gate.Tag.Name
	}
	return r.renderer.Commit(ctx, dir, revision, opts)
}
