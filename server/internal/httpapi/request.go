package httpapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"
)

// The number of items in a list, unless ?limit= says otherwise, and the most that it can say.
const (
	DefaultLimit = 50
	MaxLimit     = 1000
)

// ReadBody reads the request's whole body.
func ReadBody(c echo.Context) ([]byte, error) {
	body, err := io.ReadAll(c.Request().Body)
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge(over.Limit)
	}
	if err != nil {
		// Not 400, which would tell an agent that sending it again is pointless.
		return nil, Errorf(http.StatusRequestTimeout, "the request's body did not arrive whole: %v", err)
	}
	return body, nil
}

// ReadJSON decodes the request's body. It ignores unknown fields, which a newer client may send.
func ReadJSON(c echo.Context, into any) error {
	body, err := ReadBody(c)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, into); err != nil {
		return Errorf(http.StatusBadRequest, "the request's body is not the JSON expected: %v", err)
	}
	return nil
}

// Limit returns how many items the caller wants in a list.
func Limit(c echo.Context) (int, error) {
	text := c.QueryParam("limit")
	if text == "" {
		return DefaultLimit, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > MaxLimit {
		return 0, Errorf(http.StatusBadRequest, "limit must be a number from 1 to %d", MaxLimit)
	}
	return limit, nil
}
