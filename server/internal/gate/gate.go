// Package gate is the forge gate as a service: a second driver of the decision that package pr makes.
//
// It judges each open pull request of the repositories that have a gate in the
// routing file, and keeps the statuses right. It signs a statement on each change
// that lands, and can move a signed tag for as long as the forge rules pass.
//
// All work goes through a queue in the database, which replicas share. A webhook
// only adds a job, and each job fetches its own facts. The sweep compares the
// forge with what each decision rested on, so it alone is enough. Every job may be
// repeated: nothing is posted that the forge already shows.
package gate

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/release"
	"github.com/remit/remit/server/internal/store"
)

// Options are what the gate shares with the rest of the server.
type Options struct {
	DB       *store.Store
	Routing  *routing.Config
	Releases *release.Archive
	// KeyFile signs the statements of a gate that names no key of its own. It may be empty.
	KeyFile string
	// Dir holds the mirrors, and the cache of charts and builds.
	Dir     string
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Service gates the repositories of a routing file.
type Service struct {
	Options
	repositories []*repository
	metrics      metrics
}

// New returns the service. It fails if a secret cannot be read, or a tag's key serves another branch.
func New(ctx context.Context, opts Options) (*Service, error) {
	s := &Service{Options: opts}
	for _, host := range opts.Routing.Forges {
		limit := newBudget()
		for _, listed := range host.Repositories {
			if listed.Gate == nil {
				continue
			}
			r, err := s.newRepository(host, listed, limit)
			if err == nil {
				err = r.checkSecrets(ctx)
			}
			if err != nil {
				return nil, fmt.Errorf("the gate of %s: %w", listed.Name, err)
			}
			s.repositories = append(s.repositories, r)
		}
	}
	s.metrics = s.newMetrics()
	return s, nil
}

// Routes returns the route that takes webhooks, and the one that gives statements.
func (s *Service) Routes() []httpapi.Route {
	return []httpapi.Route{
		{Method: http.MethodPost, Path: api.WebhookPath, Access: httpapi.Open, MaxBodyBytes: maxWebhookBytes, Handle: s.takeWebhook},
		{Method: http.MethodGet, Path: api.StatementsPath, Access: httpapi.Read, Handle: s.listStatements},
	}
}

// named returns the gated repositories that go by a name, which is OWNER/NAME or
// has the forge's host in front. An empty name stands for all of them.
func (s *Service) named(name string) []*repository {
	return slices.DeleteFunc(slices.Clone(s.repositories), func(r *repository) bool {
		return name != "" && !strings.EqualFold(name, r.place.Repo) && !strings.EqualFold(name, r.id)
	})
}
