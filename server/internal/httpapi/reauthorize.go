package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
)

const reauthorizeKey = "remit.reauthorize"

// Reauthorize asks again whether the caller may use the route, for a request that is held
// open. It returns only a refusal: a caller who was admitted stays so while nothing can be checked.
func Reauthorize(c echo.Context) error {
	err := c.Get(reauthorizeKey).(func() error)()
	if status := api.Status(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		return err
	}
	return nil
}
