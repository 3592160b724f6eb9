package bundles

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/redact"
)

// longPollType is the media type by which an OPA bundle server says that it can long-poll.
const longPollType = "application/vnd.openpolicyagent.bundles"

// download is the outcome of one request.
type download struct {
	archive   []byte // Nil when the server has nothing new.
	etag      string
	longPoll  bool
	activated bool
}

// address is where the bundle is asked for or, with Download, what it is called.
func (o ClientOptions) address() (string, error) {
	if o.Gate != GateCluster && o.Gate != GateForge {
		return "", fmt.Errorf("gate %q is neither cluster nor forge", o.Gate)
	}
	if err := CheckChannel(o.Channel); err != nil || o.Download != nil {
		return o.Server, err
	}
	base, err := url.Parse(o.Server)
	switch {
	case err != nil, base.Scheme != "http" && base.Scheme != "https", base.Host == "":
		return "", diag.WithHint(errors.New("the server's address is not an http or https URL"), "write it as https://remit.example.com")
	case base.User != nil:
		return "", diag.WithHint(errors.New("the server's address holds a user or password"), "give a token in REMIT_TOKEN instead")
	}
	return base.JoinPath("bundles", o.Channel, string(o.Gate)+".tar.gz").String(), nil
}

func (c *Client) fetch(ctx context.Context, etag string, wait time.Duration) (download, error) {
	if etag == "" || c.opts.Download != nil {
		wait = 0
	}
	limit := wait + c.opts.Timeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the server stalled: no complete answer within %s", limit))
	defer cancel()
	if c.opts.Download != nil {
		archive, newETag, err := c.opts.Download(ctx, etag)
		if err == nil && archive == nil && etag == "" {
			err = fmt.Errorf("pull %s: the download gave no bundle", c.url)
		}
		return download{archive: archive, etag: newETag}, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url, nil)
	if err != nil {
		return download{}, err
	}
	// Without this, net/http unzips the archive of a mirror that labels it Content-Encoding: gzip.
	req.Header.Set("Accept-Encoding", "identity")
	if c.opts.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.opts.Token)
	}
	if etag != "" {
		req.Header.Set("If-None-Match", etag)
	}
	if wait > 0 {
		req.Header.Set("Prefer", fmt.Sprintf("wait=%.0f", wait.Seconds()))
	}
	resp, err := c.opts.HTTPClient.Do(req)
	if err != nil {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return download{}, diag.WithHint(fmt.Errorf("pull %s: %w", redact.URL(c.url), err), "check the server's address, and that it is running")
	}
	defer resp.Body.Close()
	got, err := readDownload(resp, etag != "")
	if err != nil {
		return download{}, fmt.Errorf("pull %s: %w", redact.URL(c.url), err)
	}
	return got, nil
}

func readDownload(resp *http.Response, conditional bool) (download, error) {
	tooLarge := fmt.Errorf("%w: over %d MiB", ErrTooLarge, MaxArchiveBytes>>20)
	switch {
	case resp.StatusCode == http.StatusNotModified && conditional:
		return download{}, nil
	case resp.StatusCode != http.StatusOK:
		return download{}, statusError(resp)
	case resp.ContentLength > MaxArchiveBytes:
		return download{}, tooLarge
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, MaxArchiveBytes+1))
	switch {
	case err != nil:
		return download{}, fmt.Errorf("the download was cut short after %d bytes: %w", len(body), err)
	case len(body) > MaxArchiveBytes:
		return download{}, tooLarge
	}
	return download{
		archive: body, etag: resp.Header.Get("ETag"),
		longPoll: strings.HasPrefix(resp.Header.Get("Content-Type"), longPollType),
	}, nil
}

// statusError repeats the server's own explanation, quoted, since nothing vouches for it.
func statusError(resp *http.Response) error {
	err := fmt.Errorf("%d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	var body struct {
		Error string `json:"error"`
	}
	if json.NewDecoder(io.LimitReader(resp.Body, 4<<10)).Decode(&body) == nil && body.Error != "" {
		err = fmt.Errorf("%w: %.300q", err, body.Error)
	}
	switch resp.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		return diag.WithHint(err, "set REMIT_TOKEN to a token from remit token create, or have the server's sign-in file admit this OIDC token")
	case http.StatusNotFound:
		return diag.WithHint(err, "check --channel, and the server's log for a failed build")
	}
	return err
}
