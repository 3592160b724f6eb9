// Package denials carries what agents report back to the people who can act on it.
//
// A report's events are stored before it is answered, and a second copy of one is dropped.
package denials

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

// Service takes reports and keeps the records of denials.
type Service struct {
	db *store.Store
}

// New returns a service on the database.
func New(db *store.Store) *Service { return &Service{db: db} }

// Routes returns the route that agents report to, and those that show denials.
func (s *Service) Routes() []httpapi.Route {
	return []httpapi.Route{
		{Method: http.MethodPost, Path: api.ReportsPath, Access: httpapi.Report, MaxBodyBytes: api.MaxReportBytes, Handle: s.takeReport},
		{Method: http.MethodGet, Path: api.DenialsPath, Access: httpapi.Read, Handle: s.list},
		{Method: http.MethodGet, Path: api.DenialsPath + "/:id", Access: httpapi.Read, Handle: s.show},
	}
}

func (s *Service) list(c echo.Context) error {
	filter, err := api.ParseDenialFilter(c.QueryParams())
	if err != nil {
		return httpapi.Refuse(http.StatusBadRequest, err)
	}
	limit, err := httpapi.Limit(c)
	if err != nil {
		return err
	}
	list, err := s.db.Denials(c.Request().Context(), filter, limit)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, list)
}

func (s *Service) show(c echo.Context) error {
	denial, err := s.db.Denial(c.Request().Context(), c.Param("id"))
	switch {
	case errors.Is(err, store.ErrNotFound):
		return diag.WithHint(httpapi.Errorf(http.StatusNotFound, "there is no denial %.64q", c.Param("id")),
			"see the ids with remit denials list; old records are pruned")
	case err != nil:
		return err
	}
	return c.JSON(http.StatusOK, denial)
}
