package forge

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/remit/remit/internal/diag"
)

// MaxItems bounds every list that is read from a forge.
const MaxItems = 20_000

var (
	// ErrNoTeam means that a team certainly does not exist. A forge that gives
	// the same answer for a team that the token cannot see never returns it.
	ErrNoTeam = errors.New("no such team")
	// ErrNotYet means that the forge's records lag behind a push. Asking again soon should help.
	ErrNotYet = errors.New("the forge has no record yet of the latest push")
	// ErrTooMany means that a list is longer than [MaxItems].
	ErrTooMany = fmt.Errorf("the list has more than %d entries", MaxItems)
)

// StatusError is a reply from the forge other than success.
type StatusError struct {
	Method, Path string
	Code         int
	// Message is the forge's own explanation, on one line.
	Message string
	// RetryAfter is how long the forge asked the client to wait. It is 0 unless the request was throttled.
	RetryAfter time.Duration
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("%s %s: %d %s", e.Method, e.Path, e.Code, http.StatusText(e.Code))
	if e.RetryAfter > 0 {
		text += fmt.Sprintf(", rate limited for %s", e.RetryAfter.Round(time.Second))
	}
	if e.Message != "" && e.Message != http.StatusText(e.Code) {
		text += " (" + e.Message + ")"
	}
	return text
}

// IsStatus reports whether err is a reply with one of the codes, and not a rate limit.
func IsStatus(err error, codes ...int) bool {
	reply, ok := errors.AsType[*StatusError](err)
	return ok && reply.RetryAfter == 0 && slices.Contains(codes, reply.Code)
}

// IsRefusal reports whether the forge would not do this for the token, so that asking again is no use.
func IsRefusal(err error) bool {
	return IsStatus(err, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound)
}

// Explain says what a client was doing when err happened and, if the forge
// refused, which permission the token needs for it. A nil err stays nil.
func Explain(err error, doing, permission string) error {
	if err == nil {
		return nil
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	err = fmt.Errorf("%s: %w", doing, err)
	switch reply, replied := errors.AsType[*StatusError](err); {
	case IsStatus(err, http.StatusUnauthorized):
		return diag.WithHint(err, "the forge token is missing, mistyped or expired; it needs "+permission)
	case IsStatus(err, http.StatusNotFound):
		return diag.WithHint(err, "if that exists, the forge token needs "+permission)
	case IsStatus(err, http.StatusForbidden):
		return diag.WithHint(err, "the forge token needs "+permission)
	case replied && reply.RetryAfter > 0:
		return diag.WithHint(err, "try again when the rate limit has lifted")
	}
	return err
}
