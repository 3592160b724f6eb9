package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
)

// The routes for releases and builds.
const (
	ChannelsPath = "/api/v1/channels"
	ReleasesPath = "/api/v1/releases"
	BuildsPath   = "/api/v1/builds"
)

// MaxUploadBytes fits two bundles of the largest size, in base64.
const MaxUploadBytes = 3 * bundles.MaxArchiveBytes

// Origin says how a release came about.
type Origin string

// The server builds a release from the policy that it follows, or a pipeline publishes one.
const (
	OriginBuild   Origin = "build"
	OriginPublish Origin = "publish"
)

// Revisions identifies a release's content.
type Revisions struct {
	Cluster string `json:"cluster"`
	Forge   string `json:"forge"`
}

// ReleaseID names a release.
type ReleaseID struct {
	Channel  string `json:"channel"`
	Sequence uint64 `json:"sequence"`
}

// String gives channel/sequence.
func (id ReleaseID) String() string { return id.Channel + "/" + strconv.FormatUint(id.Sequence, 10) }

// Release is a cluster bundle and a forge bundle that were published together.
type Release struct {
	ReleaseID
	Revisions Revisions `json:"revisions"`
	Commit    string    `json:"commit,omitempty"`
	KeyID     string    `json:"keyId"`
	// ServerSigned is false when a pipeline did the signing.
	ServerSigned bool   `json:"serverSigned"`
	Origin       Origin `json:"origin"`
	// From is the earlier release whose content this one repeats.
	From  ReleaseID `json:"from,omitzero"`
	Actor string    `json:"actor"`
	Time  time.Time `json:"time"`
}

// Archives are a release's signed bundles.
type Archives struct {
	Cluster []byte `json:"cluster"`
	Forge   []byte `json:"forge"`
}

// Upload is a release that was signed elsewhere.
type Upload struct {
	Archives
}

// ReleaseList answers [ReleasesPath], newest first, and [ChannelsPath], with each channel's newest.
type ReleaseList struct {
	Releases []Release `json:"releases"`
}

// BuildOutcome says how a build ended.
type BuildOutcome string

// After BuildUnchanged and BuildFailed the last release is still served.
const (
	BuildPublished BuildOutcome = "published"
	BuildUnchanged BuildOutcome = "unchanged"
	BuildFailed    BuildOutcome = "failed"
)

// Build is one attempt to turn the followed policy into a release.
type Build struct {
	ID       int64        `json:"id"`
	Channel  string       `json:"channel"`
	Commit   string       `json:"commit,omitempty"`
	Outcome  BuildOutcome `json:"outcome"`
	Sequence uint64       `json:"sequence,omitempty"` // Of the release that it published.
	Error    string       `json:"error,omitempty"`
	// Problems holds lint errors, and failed tests under the check name "test".
	Problems []diag.Problem `json:"problems,omitempty"`
	Time     time.Time      `json:"time"`
}

// BuildList answers [BuildsPath], newest first.
type BuildList struct {
	Builds []Build `json:"builds"`
}

// Publish uploads a release, and returns once it is stored and served. Sending the same one again is harmless.
func (c *Client) Publish(ctx context.Context, upload Upload) (Release, error) {
	var release Release
	err := c.Do(ctx, http.MethodPost, ReleasesPath, upload, &release)
	return release, err
}

// Channels returns the release that each channel serves.
func (c *Client) Channels(ctx context.Context) ([]Release, error) {
	var list ReleaseList
	err := c.Do(ctx, http.MethodGet, ChannelsPath, nil, &list)
	return list.Releases, err
}

// Releases returns the newest releases of a channel, or of all channels for "".
func (c *Client) Releases(ctx context.Context, channel string, limit int) ([]Release, error) {
	var list ReleaseList
	query := url.Values{"channel": {channel}, "limit": {strconv.Itoa(limit)}}
	err := c.Do(ctx, http.MethodGet, ReleasesPath+"?"+query.Encode(), nil, &list)
	return list.Releases, err
}

// Builds returns the server's latest builds.
func (c *Client) Builds(ctx context.Context) ([]Build, error) {
	var list BuildList
	err := c.Do(ctx, http.MethodGet, BuildsPath, nil, &list)
	return list.Builds, err
}
