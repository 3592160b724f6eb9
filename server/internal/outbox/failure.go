package outbox

import (
	"errors"
	"net/http"
	"time"

	"github.com/remit/remit/internal/chat"
	"github.com/remit/remit/internal/forge"
)

const (
	// maxRetryAfter keeps a mistaken header from closing an address for good.
	maxRetryAfter = 24 * time.Hour
	// maxAnsweredAttempts is how often a delivery is tried while its receiver is up and will not take it. That takes about an hour.
	maxAnsweredAttempts = 20
)

// afterFailure decides what becomes of a delivery after that many attempts: it waits for the next, or it is set aside.
func afterFailure(failure error, attempts int) (wait time.Duration, setAside bool) {
	var code int
	var asked time.Duration
	if reply, ok := errors.AsType[*chat.StatusError](failure); ok {
		code, asked = reply.Code, reply.RetryAfter
	} else if reply, ok := errors.AsType[*forge.StatusError](failure); ok {
		code, asked = reply.Code, reply.RetryAfter
	}
	wait = max(Backoff(attempts), min(asked, maxRetryAfter))
	if asked > 0 {
		return wait, false
	}
	switch code {
	case http.StatusBadRequest, http.StatusGone, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return wait, true
	case 0, http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return wait, false // The receiver is down or busy, so the next message would fare no better.
	}
	// A wrong secret may be mended soon, but a firewall or a bug may be stopping this one message alone.
	return wait, attempts >= maxAnsweredAttempts
}
