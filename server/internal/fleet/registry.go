// Package fleet records what each agent and stock OPA says that it enforces, and
// compares that with its channel: see [Survey].
//
// The cluster in a record is always that of the token that sent it, and every
// text is cut to a fixed length, so one cluster can neither speak for another
// nor fill the database.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

// Registry takes reports.
type Registry struct {
	db *store.Store
	// maySignIn returns the clusters of the sign-in file.
	maySignIn func() []string
}

// NewRegistry returns a registry on the database.
func NewRegistry(db *store.Store, maySignIn func() []string) *Registry {
	return &Registry{db: db, maySignIn: maySignIn}
}

// Routes returns the routes that take reports and show them.
func (r *Registry) Routes() []httpapi.Route {
	return []httpapi.Route{
		{Method: http.MethodGet, Path: api.FleetPath, Access: httpapi.Read, Handle: r.show},
		{Method: http.MethodDelete, Path: api.FleetPath, Access: httpapi.Publish, Handle: r.forget},
		{Method: http.MethodPost, Path: "/status", Access: httpapi.Report, MaxBodyBytes: maxStatusBytes, Handle: r.takeOPAStatus},
		// OPA adds a slash, and then its partition_name if it has one.
		{Method: http.MethodPost, Path: "/status/*", Access: httpapi.Report, MaxBodyBytes: maxStatusBytes, Handle: r.takeOPAStatus},
	}
}

func (r *Registry) show(c echo.Context) error {
	staleAfter, err := time.ParseDuration(cmp.Or(c.QueryParam("staleAfter"), api.DefaultStaleAfter.String()))
	if err != nil || staleAfter <= 0 {
		return httpapi.Errorf(http.StatusBadRequest, "staleAfter must be a time above zero, such as 90s or 10m")
	}
	fleet, err := Survey(c.Request().Context(), r.db, time.Now(), staleAfter, r.maySignIn()...)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, fleet)
}

func (r *Registry) forget(c echo.Context) error {
	ctx := c.Request().Context()
	var answer api.Forgotten
	err := r.db.Update(ctx, func(tx *store.Tx) (err error) {
		answer.Members, err = tx.ForgetMembers(ctx, c.QueryParam("cluster"), c.QueryParam("instance"), httpapi.Actor(c), time.Now())
		return err
	})
	switch {
	case errors.Is(err, store.ErrNotFound):
		return diag.WithHint(httpapi.Errorf(http.StatusNotFound, "the fleet has no such member"), "see the clusters and instances with remit fleet")
	case err != nil:
		return err
	}
	return c.JSON(http.StatusOK, answer)
}

// Record stores reports. The caller sets each Cluster from the token, and LastSeen from its own clock.
func Record(ctx context.Context, tx *store.Tx, members ...api.Member) error {
	for _, m := range members {
		if err := tx.Lock(ctx, "cluster/"+m.Cluster); err != nil {
			return err
		}
		for _, text := range []*string{&m.Instance, &m.Bundle, &m.Version, &m.Channel, &m.Revision, &m.KeyID} {
			*text = fmt.Sprintf("%.253s", *text)
		}
		m.Error = fmt.Sprintf("%.1000s", m.Error)
		if err := tx.PutMember(ctx, m); err != nil {
			return err
		}
	}
	return nil
}
