package server

import (
	"context"
	"path/filepath"

	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/server/internal/attribute"
	"github.com/remit/remit/server/internal/auth"
	"github.com/remit/remit/server/internal/denials"
	"github.com/remit/remit/server/internal/distribute"
	"github.com/remit/remit/server/internal/fleet"
	"github.com/remit/remit/server/internal/follow"
	"github.com/remit/remit/server/internal/gate"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/openapi"
	"github.com/remit/remit/server/internal/outbox"
	"github.com/remit/remit/server/internal/propose"
	"github.com/remit/remit/server/internal/release"
	"github.com/remit/remit/server/internal/web"
)

// wire makes each part of the server, and collects its routes and its workers.
func (s *Server) wire(ctx context.Context) error {
	keys, err := release.LoadKeys(s.config.KeyFile, s.config.TrustFiles)
	if err != nil {
		return err
	}
	if err := s.openStorage(ctx); err != nil {
		return err
	}
	tokens, err := auth.NewChecker(ctx, s.db)
	if err != nil {
		return err
	}
	signIn, err := s.wireSignIn(ctx)
	if err != nil {
		return err
	}
	if tokens.Empty() && signIn == nil && !s.config.AnonymousRead {
		s.log.Warn("no token exists, so nobody can pull; run remit token create, or serve with --anonymous-read")
	}
	shelf, err := distribute.NewShelf(ctx, s.db, s.metrics)
	if err != nil {
		return err
	}
	publisher := release.NewPublisher(s.db, keys, shelf, s.log)
	if err := s.wireFollower(ctx, publisher, shelf); err != nil {
		return err
	}

	s.workers = append(s.workers, s.db.Listen, tokens.Run, shelf.Run, publisher.FollowKeys, publisher.Rotate)
	s.routes = append(s.routes, s.healthRoutes(shelf)...)
	s.routes = append(s.routes, shelf.Routes(tokens.NextRevocation)...)
	s.routes = append(s.routes, publisher.Routes()...)
	s.routes = append(s.routes, fleet.NewRegistry(s.db, signIn.Clusters).Routes()...)
	archive := release.NewArchive(s.db, keys)
	config := routing.Default()
	if s.config.Routing != "" {
		if config, err = routing.Load(s.config.Routing); err != nil {
			return err
		}
	}
	if err := s.wireDenials(config, archive); err != nil {
		return err
	}
	gates, err := gate.New(ctx, gate.Options{DB: s.db, Routing: config, Releases: archive, KeyFile: s.config.KeyFile, Dir: s.dir, Log: s.log, Metrics: s.metrics})
	if err != nil {
		return err
	}
	s.routes, s.workers = append(s.routes, gates.Routes()...), append(s.workers, gates.Workers()...)
	s.routes = append(s.routes, openapi.Route(s.routes))
	pages := web.New(s.db, archive)
	pages.Gate, pages.SignIn = gates, signIn
	s.routes = append(s.routes, pages.Routes()...)

	s.http.Handler = httpapi.NewHandler(s.routes, httpapi.Options{
		Tokens: tokens, SignIn: signIn, AnonymousRead: s.config.AnonymousRead, Log: s.log, Metrics: s.metrics, ErrorPage: pages.Error,
	})
	return nil
}

// wireSignIn returns nil for a server without a sign-in file.
func (s *Server) wireSignIn(ctx context.Context) (*auth.SignIn, error) {
	if s.config.SignIn == "" {
		return nil, nil
	}
	signIn, err := auth.OpenSignIn(ctx, s.config.SignIn, s.db, s.log, s.metrics)
	if err != nil {
		return nil, err
	}
	s.workers = append(s.workers, signIn.Run)
	return signIn, nil
}

func (s *Server) wireDenials(config *routing.Config, archive *release.Archive) error {
	finder, err := attribute.New(config, s.db, archive, s.dir)
	if err != nil {
		return err
	}
	sender, err := outbox.New(s.db, config, finder.Forge, s.log, s.metrics)
	if err != nil {
		return err
	}
	service := denials.New(s.db, config, finder, s.log, s.metrics)
	s.routes = append(s.routes, service.Routes()...)
	s.workers = append(append(s.workers, service.Workers()...), sender.Run, propose.New(s.db, config, finder, s.log).Run)
	return nil
}

func (s *Server) wireFollower(ctx context.Context, publisher *release.Publisher, shelf *distribute.Shelf) error {
	c, commits := s.config, &release.Commits{DB: s.db}
	s.routes = append(s.routes, commits.Route())
	if c.Policy == "" {
		return nil
	}
	at := follow.Location{Policy: c.Policy, Ref: c.Ref, Subdir: c.Subdir, GitToken: c.GitToken}
	source, err := follow.OpenSource(ctx, at, filepath.Join(s.dir, "policy.git"))
	if err != nil {
		return err
	}
	commits.Channel, commits.Contains = c.Channel, source.Contains
	follower := follow.New(follow.Options{
		Source: source, Channel: c.Channel, Period: c.Poll, TestBudget: c.TestBudget, MemoryMiB: c.BuildMemoryMiB,
		DB: s.db, Publisher: publisher, Log: s.log, Metrics: s.metrics,
	})
	shelf.AwaitFirst(c.Channel, follower.Settled())
	s.workers = append(s.workers, follower.Run)
	s.log.Info("following", "policy", source.String(), "channel", c.Channel)
	return nil
}
