package denials

import (
	"context"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

func (s *Service) listDeadLetters(c echo.Context) error {
	limit, err := httpapi.Limit(c)
	if err != nil {
		return err
	}
	list, err := s.db.DeadLetters(c.Request().Context(), limit)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, list)
}

// changeDeadLetters returns a handler that retries or discards the dead letter in the path, or all of them.
func (s *Service) changeDeadLetters(change func(tx *store.Tx, ctx context.Context, id, actor string, now time.Time) (int64, error)) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx, id := c.Request().Context(), c.Param("id")
		var answer api.DeadLettersChanged
		err := s.db.UpdateDenials(ctx, func(tx *store.Tx) (err error) {
			answer.Count, err = change(tx, ctx, id, httpapi.Actor(c), time.Now())
			return err
		})
		switch {
		case err != nil:
			return err
		case answer.Count == 0 && id != api.AllDeadLetters:
			return diag.WithHint(httpapi.Errorf(http.StatusNotFound, "there is no dead letter %.64q", id), "see the ids with remit dead-letters list")
		}
		return c.JSON(http.StatusOK, answer)
	}
}
