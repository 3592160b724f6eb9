// Package server is the service behind remit serve: it builds or accepts
// releases, serves their bundles, and hears from those who enforce them.
//
// [Open] prepares a server and binds its port, and [Server.Run] serves until
// its context ends. Each job lives in a package under internal/, and is joined
// to the rest in wiring.go.
//
// The server builds policies and renders commits in a child process, which is the
// running program started again. The child takes over during initialisation, so main never runs in it.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

// The limits on a request. A long poll extends its own.
const (
	headerTimeout  = 10 * time.Second
	readTimeout    = time.Minute
	writeTimeout   = 2 * time.Minute
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 32 << 10
	drainTimeout   = 10 * time.Second
)

// Server is a Remit server that has its port.
type Server struct {
	config   Config
	log      *slog.Logger
	dir      string // For files that can be made again.
	db       *store.Store
	metrics  *prometheus.Registry
	routes   []httpapi.Route
	workers  []func(context.Context, *slog.Logger)
	closers  []func() error
	http     *http.Server
	listener net.Listener
}

// Open checks the configuration, opens the database and binds the port. The caller must call [Server.Run].
func Open(ctx context.Context, config Config) (*Server, error) {
	config.Channel = cmp.Or(config.Channel, bundles.DefaultChannel)
	if err := config.validate(); err != nil {
		return nil, err
	}
	s := &Server{config: config, log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)), metrics: prometheus.NewRegistry()}
	s.http = &http.Server{
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	if err := s.open(ctx); err != nil {
		_ = s.close() // The first error is the one to act on.
		return nil, err
	}
	return s, nil
}

func (s *Server) open(ctx context.Context) (err error) {
	if s.config.TLSCert != "" {
		if s.http.TLSConfig, err = reloadingTLS(s.config.TLSCert, s.config.TLSKey, s.log); err != nil {
			return err
		}
	}
	if err := s.wire(ctx); err != nil {
		return err
	}
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", s.config.Listen); err != nil {
		return diag.WithHint(err, "give --listen a free HOST:PORT; port 0 picks one")
	}
	return nil
}

func (s *Server) openStorage(ctx context.Context) error {
	dir, release, err := s.config.claim()
	if err != nil {
		return err
	}
	s.dir, s.closers = dir, append(s.closers, release)
	if s.db, err = s.config.open(ctx); err != nil {
		return err
	}
	s.closers = append(s.closers, s.db.Close)
	return nil
}

func (s *Server) close() error {
	var errs []error
	for _, closer := range slices.Backward(s.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}

// URL is the address that was bound.
func (s *Server) URL() string {
	if s.config.TLSCert != "" {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// Run serves until ctx ends. It then answers the long polls, lets other
// requests finish, and closes the database.
func (s *Server) Run(ctx context.Context) error {
	working, stop := context.WithCancel(ctx)
	var workers sync.WaitGroup
	for _, work := range s.workers {
		workers.Go(func() { work(working, s.log) })
	}
	failed := make(chan error, 1)
	go func() { failed <- s.serve() }()

	var err error
	select {
	case err = <-failed:
		err = fmt.Errorf("serve %s: %w", s.URL(), err)
	case <-ctx.Done():
		s.log.Info("shutting down")
	}
	stop()
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if s.http.Shutdown(draining) != nil {
		s.log.Warn("cutting off requests that did not finish", "after", drainTimeout)
		s.http.Close()
	}
	workers.Wait()
	return errors.Join(err, s.close())
}

func (s *Server) serve() error {
	if s.config.TLSCert != "" {
		return s.http.ServeTLS(s.listener, "", "")
	}
	return s.http.Serve(s.listener)
}
