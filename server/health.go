package server

import (
	"net/http"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/remit/remit/server/internal/distribute"
	"github.com/remit/remit/server/internal/httpapi"
)

// healthRoutes never ask the database: a replica that has lost it should stay in service.
func (s *Server) healthRoutes(shelf *distribute.Shelf) []httpapi.Route {
	s.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.measureStorage()
	alive := func(c echo.Context) error { return c.String(http.StatusOK, "ok\n") }
	ready := func(c echo.Context) error {
		// A server that takes uploads is ready without a release, or it could never be sent one.
		if s.config.Policy != "" && !shelf.Has(s.config.Channel) {
			return httpapi.Errorf(http.StatusServiceUnavailable, "no build has succeeded yet")
		}
		return alive(c)
	}
	metrics := echo.WrapHandler(promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{}))
	return []httpapi.Route{
		{Method: http.MethodGet, Path: "/healthz", Access: httpapi.Open, Handle: alive},
		{Method: http.MethodGet, Path: "/readyz", Access: httpapi.Open, Handle: ready},
		{Method: http.MethodGet, Path: "/metrics", Access: httpapi.Read, Handle: metrics},
	}
}
