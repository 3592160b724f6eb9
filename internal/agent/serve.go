package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/remit/remit/internal/agent/admission"
	"github.com/remit/remit/internal/agent/webhook"
	"github.com/remit/remit/internal/diag"
)

const (
	requestTimeout  = 30 * time.Second
	shutdownTimeout = 5 * time.Second
)

// listen opens --listen and then, if it is set, --metrics-listen.
func (a *agent) listen() ([]net.Listener, error) {
	addresses := [][2]string{{"--listen", a.Listen}}
	if a.MetricsListen != "" {
		addresses = append(addresses, [2]string{"--metrics-listen", a.MetricsListen})
	}
	var listeners []net.Listener
	for _, address := range addresses {
		listener, err := net.Listen("tcp", address[1])
		if err != nil {
			closeAll(listeners)
			return nil, diag.WithHint(err, "give "+address[0]+" a free HOST:PORT")
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		listener.Close()
	}
}

// serve answers until ctx has ended and the webhook has drained.
func (a *agent) serve(ctx context.Context, listeners []net.Listener) error {
	group, ctx := errgroup.WithContext(ctx)
	drained := sync.OnceFunc(func() {
		if !a.drain.wait() {
			a.Log.Warn("stopping although reviews still arrive", "hint", "take this replica out of the Service before it stops")
		}
	})
	for i, listener := range listeners {
		routes := a.routes()
		server := &http.Server{
			Handler: routes, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: 5 * time.Minute,
			ErrorLog: slog.NewLogLogger(a.Log.Handler(), slog.LevelDebug),
		}
		if i == 0 && !a.Observe {
			routes.Handle("POST "+webhook.Path, a.drain.watch(a.webhook()))
			listener = tls.NewListener(listener, a.tlsConfig())
		}
		group.Go(func() error {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return fmt.Errorf("serve %s: %w", listener.Addr(), err)
			}
			return nil
		})
		group.Go(func() error {
			<-ctx.Done()
			drained()
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
			defer cancel()
			_ = server.Shutdown(ctx) // The API server has given up on any request that is still running.
			return nil
		})
	}
	return group.Wait()
}

// tlsConfig offers no HTTP/2, so that the API server spreads its connections over the replicas.
func (a *agent) tlsConfig() *tls.Config {
	config := &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &a.serving.Load().Certificate, nil },
	}
	if a.ClientCAs != nil {
		config.ClientCAs, config.ClientAuth = a.ClientCAs, tls.VerifyClientCertIfGiven // Probes have none.
	}
	return config
}

func (a *agent) routes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(a.metrics.registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if a.drain.begun.Load() {
			http.Error(w, "not ready: the agent is stopping", http.StatusServiceUnavailable)
			return
		}
		if err := a.notReady(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return routes
}

func (a *agent) webhook() http.Handler {
	busyLog := rate.Sometimes{Interval: 10 * time.Second}
	handler := &admission.Handler{Judge: a.judge, Get: a.client.Get, OnResult: func(result admission.Result) {
		a.metrics.reviewed(result)
		if errors.Is(result.Err, admission.ErrBusy) {
			busyLog.Do(func() { a.Log.Error(result.Err.Error()) })
		} else if result.Err != nil && a.judge() != nil {
			a.Log.Error(result.Err.Error(), "hint", diag.Hint(result.Err))
		}
		if result.Event != nil {
			a.reporter.admitted(result)
		}
	}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.ClientCAs != nil && len(r.TLS.VerifiedChains) == 0 {
			http.Error(w, "a review needs a client certificate that --client-ca vouches for", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	})
}
