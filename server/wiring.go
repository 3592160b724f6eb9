package server

import (
	"context"
	"path/filepath"

	"github.com/remit/remit/server/internal/auth"
	"github.com/remit/remit/server/internal/denials"
	"github.com/remit/remit/server/internal/distribute"
	"github.com/remit/remit/server/internal/fleet"
	"github.com/remit/remit/server/internal/follow"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/release"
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
	if tokens.Empty() && !s.config.AnonymousRead {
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
	s.routes = append(s.routes, shelf.Routes()...)
	s.routes = append(s.routes, publisher.Routes()...)
	s.routes = append(s.routes, fleet.NewRegistry(s.db).Routes()...)
	s.routes = append(s.routes, denials.New(s.db).Routes()...)

	s.http.Handler = httpapi.NewHandler(s.routes, httpapi.Options{
		Tokens: tokens, AnonymousRead: s.config.AnonymousRead, Log: s.log, Metrics: s.metrics,
	})
	return nil
}

func (s *Server) wireFollower(ctx context.Context, publisher *release.Publisher, shelf *distribute.Shelf) error {
	c := s.config
	if c.Policy == "" {
		return nil
	}
	at := follow.Location{Policy: c.Policy, Ref: c.Ref, Subdir: c.Subdir, GitToken: c.GitToken}
	source, err := follow.OpenSource(ctx, at, filepath.Join(s.dir, "policy.git"))
	if err != nil {
		return err
	}
	follower := follow.New(follow.Options{
		Source: source, Channel: c.Channel, Period: c.Poll, TestBudget: c.TestBudget,
		DB: s.db, Publisher: publisher, Log: s.log, Metrics: s.metrics,
	})
	shelf.AwaitFirst(c.Channel, follower.Settled())
	s.workers = append(s.workers, follower.Run)
	s.log.Info("following", "policy", source.String(), "channel", c.Channel)
	return nil
}
