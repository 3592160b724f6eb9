package bundles

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/redact"
)

// ClientOptions configures a [Client]. Server, and Trust or TrustFiles, are required.
type ClientOptions struct {
	// Server is the URL of remit serve, or of a static mirror of it.
	Server string
	// Token is sent as a bearer token.
	Token   string
	Gate    Gate   // Empty means GateCluster.
	Channel string // Empty means DefaultChannel.
	Trust   *Trust
	// TrustFiles are public key files, trusted beside Trust. They are read
	// again at each Pull, and every second during Run.
	TrustFiles []string
	// State keeps the active bundle across restarts. Without it a restart
	// needs the server, and accepts any sequence.
	State      State
	HTTPClient *http.Client
	// Download, if set, gets the signed bundle in place of a request to Server, which then only names
	// it in errors. It is given the tag that it returned with the active bundle, or "", and returns
	// a nil archive if that is still the newest. What it returns is verified like any download.
	Download func(ctx context.Context, etag string) (archive []byte, newETag string, err error)
	// Timeout bounds one download, not counting a long poll's wait. Zero means 30 seconds.
	Timeout time.Duration
	// PollInterval is how often Run asks a server that cannot long-poll, and
	// its longest pause after failures. Zero means 15 seconds.
	PollInterval time.Duration
	// OnActivate is called with each bundle once it is active. It must not call Pull.
	OnActivate func(*Bundle)
	// OnError is called with each failure that Run meets, and with those that
	// do not make Pull fail, such as a bundle that could not be saved. It must not call Pull.
	OnError func(error)
}

// ClientStatus says how a [Client] is doing.
type ClientStatus struct {
	// LastContact is when the server last confirmed that the active bundle is its newest.
	LastContact time.Time
	// Err is what is wrong at present, or nil.
	Err error
}

// Client keeps one verified bundle active. A new one replaces it only after it
// has been verified and compiled; after any failure the active one stays.
// A Client is safe for concurrent use.
type Client struct {
	opts   ClientOptions
	url    string
	active atomic.Pointer[Bundle]
	status atomic.Pointer[ClientStatus]

	mu       sync.Mutex // Guards the rest. It is never held during a download.
	trust    *Trust
	restored bool
	accepted Saved  // The newest bundle accepted, in this run or an earlier one.
	unsaved  bool   // State does not hold accepted yet.
	etag     string // Only ever that of the active bundle.

	pullErr, saveErr, trustErr error
	lastContact                time.Time
}

// NewClient checks the options. It contacts nothing.
func NewClient(opts ClientOptions) (*Client, error) {
	opts.Gate = cmp.Or(opts.Gate, GateCluster)
	opts.Channel = cmp.Or(opts.Channel, DefaultChannel)
	opts.HTTPClient = cmp.Or(opts.HTTPClient, http.DefaultClient)
	opts.Timeout = cmp.Or(opts.Timeout, 30*time.Second)
	opts.PollInterval = cmp.Or(opts.PollInterval, 15*time.Second)
	if opts.Timeout < 0 || opts.PollInterval < 0 {
		return nil, errors.New("a client's timeout and poll interval cannot be negative")
	}
	address, err := opts.address()
	if err != nil {
		return nil, err
	}
	c := &Client{opts: opts, url: address}
	if c.trust, err = c.readTrust(); err != nil {
		return nil, err
	}
	c.status.Store(&ClientStatus{})
	return c, nil
}

// Active returns the bundle in force. It is nil until one has been activated,
// and again from when that bundle's key stops being trusted until one signed by
// a trusted key arrives. Treat nil as "could not check", never as a pass.
func (c *Client) Active() *Bundle { return c.active.Load() }

// Status reports the last contact with the server and the present error.
func (c *Client) Status() ClientStatus { return *c.status.Load() }

// Pull asks the server once, and activates its bundle if that is newer. The
// first call activates the saved bundle before it asks, so [Client.Active] may
// have one even though Pull fails.
func (c *Client) Pull(ctx context.Context) error {
	c.reloadTrust()
	_, err := c.pull(ctx, 0)
	return err
}

func (c *Client) pull(ctx context.Context, wait time.Duration) (download, error) {
	var got download
	etag, err := c.prepare(ctx)
	if err == nil {
		got, err = c.fetch(ctx, etag, wait)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && got.archive != nil {
		got.activated, err = c.accept(ctx, got)
	}
	if err != nil && ctx.Err() != nil {
		return got, err // The caller gave up, which says nothing about the server.
	}
	if c.pullErr = err; err == nil {
		c.lastContact = time.Now()
	}
	c.publishStatus()
	return got, err
}

// prepare brings the client and its State into line, and returns the ETag to ask with.
func (c *Client) prepare(ctx context.Context) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.restore(ctx); err != nil {
		return "", err
	}
	c.save(ctx)
	return c.etag, nil
}

// accept activates a downloaded bundle, and reports whether it was a new one.
func (c *Client) accept(ctx context.Context, got download) (bool, error) {
	active := c.Active()
	if active != nil && bytes.Equal(got.archive, c.accepted.Archive) {
		c.etag = got.etag
		return false, nil
	}
	bundle, err := c.open(got.archive)
	if err != nil {
		return false, fmt.Errorf("refused %s: %w", redact.URL(c.url), err)
	}
	if active != nil && bundle.info.Sequence == active.info.Sequence && bundle.info.Revision != active.info.Revision {
		return false, fmt.Errorf("refused %s: %w", redact.URL(c.url), olderError(bundle.info.Sequence, active.info.Sequence))
	}
	c.remember(bundle, got.archive)
	c.unsaved = true
	c.save(ctx) // First, so that a crash cannot forget a bundle that was in force.
	c.etag = got.etag
	c.activate(bundle)
	return true, nil
}

func (c *Client) open(signed []byte) (*Bundle, error) {
	return Open(signed, Expect{Trust: c.trust, Gate: c.opts.Gate, Channel: c.opts.Channel, MinSequence: c.floor()})
}

// floor is the lowest sequence to accept. One vouched for by a key that is no
// longer trusted does not count: a thief could have set it beyond all reach.
func (c *Client) floor() uint64 {
	if c.accepted.KeyID != "" && !c.trust.Has(c.accepted.KeyID) {
		return 0
	}
	return c.accepted.Sequence
}

func (c *Client) remember(bundle *Bundle, signed []byte) {
	c.accepted = Saved{Archive: signed, Sequence: bundle.info.Sequence, KeyID: bundle.info.KeyID, Channel: bundle.info.Channel}
}

func (c *Client) activate(bundle *Bundle) {
	c.active.Store(bundle)
	if c.opts.OnActivate != nil {
		c.opts.OnActivate(bundle)
	}
}

// restore loads the State once. Until that succeeds the floor is unknown, so nothing is accepted.
func (c *Client) restore(ctx context.Context) error {
	if c.restored || c.opts.State == nil {
		return nil
	}
	saved, err := c.opts.State.Load(ctx)
	if err != nil {
		return fmt.Errorf("load the saved bundle: %w", err)
	}
	c.restored = true
	if saved.Channel == "" || saved.Channel == c.opts.Channel { // Each channel counts for itself.
		c.accepted = saved
		c.reactivate()
	}
	return nil
}

// reactivate verifies the accepted archive afresh and puts it in force.
func (c *Client) reactivate() {
	if len(c.accepted.Archive) == 0 {
		return
	}
	bundle, err := c.open(c.accepted.Archive)
	if err != nil {
		c.report(fmt.Errorf("refused the saved bundle: %w", err))
		return
	}
	c.remember(bundle, c.accepted.Archive)
	c.activate(bundle)
}

// save is tried again at each pull until it works. A full disk does not hold back a new policy.
func (c *Client) save(ctx context.Context) {
	if !c.unsaved || c.opts.State == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout)
	defer cancel()
	if err := c.opts.State.Save(ctx, c.accepted); err != nil {
		c.saveErr = fmt.Errorf("save bundle %d, which a restart would lose: %w", c.accepted.Sequence, err)
		c.report(c.saveErr)
		return
	}
	c.unsaved, c.saveErr = false, nil
}

func (c *Client) readTrust() (*Trust, error) {
	if len(c.opts.TrustFiles) == 0 && len(c.opts.Trust.byID()) > 0 {
		return c.opts.Trust, nil
	}
	trust, err := LoadTrust(c.opts.TrustFiles...)
	if err != nil {
		return nil, err
	}
	return trust.With(c.opts.Trust), nil
}

// reloadTrust reports whether the set of keys changed. Files that cannot be read change nothing.
func (c *Client) reloadTrust() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.publishStatus()
	trust, err := c.readTrust()
	if err != nil {
		known := c.trustErr != nil
		if c.trustErr = fmt.Errorf("still trusting the earlier keys: %w", err); !known {
			c.report(c.trustErr)
		}
		return false
	}
	c.trustErr = nil
	if slices.Equal(trust.IDs(), c.trust.IDs()) {
		return false
	}
	c.trust = trust
	switch active := c.Active(); {
	case active == nil:
		c.reactivate()
	case !trust.Has(active.info.KeyID):
		c.active.Store(nil)
		c.etag = ""
		c.pullErr = fmt.Errorf("withdrew the active bundle: %w: %s was removed", ErrUnknownKey, active.info.KeyID)
		c.report(c.pullErr)
	}
	return true
}

func (c *Client) publishStatus() {
	c.status.Store(&ClientStatus{LastContact: c.lastContact, Err: cmp.Or(c.pullErr, c.saveErr, c.trustErr)})
}

func (c *Client) report(err error) {
	if c.opts.OnError != nil {
		c.opts.OnError(err)
	}
}
