package distribute

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/httpapi"
)

const (
	// contentType tells OPA that this server can long-poll.
	contentType = "application/vnd.openpolicyagent.bundles"
	// MaxWait is the longest that a long poll is held.
	MaxWait        = 5 * time.Minute
	firstBuildWait = 20 * time.Second
	sendTimeout    = 2 * time.Minute
	// recheckPeriod is how long a long poll can outlive a token whose end was not announced.
	recheckPeriod = 30 * time.Second
)

type file struct {
	content []byte
	etag    string
	length  string
}

// The ETag starts with the sequence, so that any replica can tell a client that is ahead of it.
func newFile(sequence uint64, content []byte) file {
	sum := sha256.Sum256(content)
	return file{content: content, etag: fmt.Sprintf(`"%d-%x"`, sequence, sum[:8]), length: strconv.Itoa(len(content))}
}

// Routes returns the bundle routes. Long polls check their tokens again when the channel from nextRevocation is closed.
func (s *Shelf) Routes(nextRevocation func() <-chan struct{}) []httpapi.Route {
	s.nextRevocation = nextRevocation
	const path = "/bundles/:channel/:file"
	return []httpapi.Route{
		{Method: http.MethodGet, Path: path, Access: httpapi.Pull, Handle: s.serve},
		{Method: http.MethodHead, Path: path, Access: httpapi.Pull, Handle: s.serve},
	}
}

func (s *Shelf) serve(c echo.Context) error {
	req, channel, name := c.Request(), c.Param("channel"), c.Param("file")
	if !s.Has(channel) && channel == s.awaited {
		if _, err := s.wait(c, s.arrived, firstBuildWait); err != nil {
			return err
		}
	}
	release := s.get(channel)
	if release == nil {
		return diag.WithHint(httpapi.Errorf(http.StatusNotFound, "channel %.64s has no release", channel),
			"see /api/v1/channels for those that do, and /api/v1/builds for a failed build")
	}
	if _, ok := release.files[name]; !ok {
		return httpapi.Errorf(http.StatusNotFound, "a channel holds only cluster.tar.gz and forge.tar.gz")
	}
	tags := strings.Join(req.Header.Values("If-None-Match"), ",")
	until := time.Now().Add(preferredWait(req.Header.Values("Prefer")))
	for {
		tag, current := release.match(name, tags)
		if !current {
			return send(c, release.files[name])
		}
		replaced, err := s.wait(c, release.replaced, time.Until(until))
		if err != nil {
			return err
		}
		if !replaced {
			setCacheHeaders(c, tag)
			return c.NoContent(http.StatusNotModified)
		}
		release = s.get(channel)
	}
}

// wait reports whether the event came before the time was up, the client left or the server began to stop.
// It fails once the caller's token is no longer good.
func (s *Shelf) wait(c echo.Context, event <-chan struct{}, limit time.Duration) (bool, error) {
	if limit <= 0 {
		return false, nil
	}
	// This fails only where there are no deadlines to extend.
	_ = http.NewResponseController(c.Response().Writer).SetWriteDeadline(time.Now().Add(limit + sendTimeout))
	s.longPolls.Inc()
	defer s.longPolls.Dec()
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for revoked := s.nextRevocation(); ; {
		select {
		case <-event:
			return true, httpapi.Reauthorize(c)
		case <-timer.C:
			return false, nil
		case <-s.closing:
			return false, nil
		case <-c.Request().Context().Done():
			return false, nil
		case <-revoked:
		case <-time.After(untilRecheck(httpapi.Caller(c))):
		}
		revoked = s.nextRevocation() // Before the check, so that none falls between the two.
		if err := httpapi.Reauthorize(c); err != nil {
			return false, err
		}
	}
}

// untilRecheck is at least a second, because a token may be accepted for a while after it expires.
func untilRecheck(token api.Token) time.Duration {
	if token.Expires.IsZero() {
		return recheckPeriod
	}
	return max(time.Second, min(time.Until(token.Expires), recheckPeriod))
}

func send(c echo.Context, f file) error {
	setCacheHeaders(c, f.etag)
	c.Response().Header().Set("Content-Length", f.length)
	return c.Blob(http.StatusOK, contentType, f.content)
}

func setCacheHeaders(c echo.Context, etag string) {
	header := c.Response().Header()
	header["Etag"] = []string{etag}
	header["Cache-Control"] = []string{"no-cache"}
	header["Vary"] = []string{"Authorization"}
}

// match returns the client's ETag if it names this release or a later one. A
// stock OPA activates whatever it is sent, so a replica that lags must send it nothing.
func (h *held) match(name, tags string) (string, bool) {
	own := h.files[name].etag
	for tag := range strings.SplitSeq(tags, ",") {
		tag = strings.TrimPrefix(strings.TrimSpace(tag), "W/")
		if tag == own || tag == "*" {
			return own, true
		}
		number, _, ours := strings.Cut(strings.TrimPrefix(tag, `"`), "-")
		if sequence, err := strconv.ParseUint(number, 10, 64); ours && err == nil && sequence > h.sequence {
			return tag, true
		}
	}
	return "", false
}

// preferredWait reads "Prefer: wait=N". OPA writes it as "modes=snapshot,delta;wait=N".
func preferredWait(headers []string) time.Duration {
	for _, header := range headers {
		for part := range strings.FieldsFuncSeq(header, func(r rune) bool { return r == ',' || r == ';' }) {
			name, value, _ := strings.Cut(part, "=")
			if !strings.EqualFold(strings.TrimSpace(name), "wait") {
				continue
			}
			seconds, _ := strconv.ParseUint(strings.Trim(value, ` "`), 10, 32) // 0 if no number, the largest if too large.
			return min(time.Duration(seconds)*time.Second, MaxWait)
		}
	}
	return 0
}
