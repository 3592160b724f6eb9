package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
)

// The routes for releases and builds.
const (
	ChannelsPath = "/api/v1/channels"
	ReleasesPath = "/api/v1/releases"
	BuildsPath   = "/api/v1/builds"
	// ArchivesPath answers with a release's [Archives].
	ArchivesPath = ReleasesPath + "/:channel/:sequence/bundles"
	// ReissuesPath takes a [Reissue].
	ReissuesPath = "/api/v1/reissues"
)

// MaxUploadBytes fits two bundles of the largest size, in base64.
const MaxUploadBytes = 3 * bundles.MaxArchiveBytes

// MaxClockLead is how far a sequence may run ahead of the clock. One far in the
// future would make clients refuse every release after the loss of the database.
const MaxClockLead = 10 * time.Minute

// Origin says how a release came about.
type Origin string

// The server builds a release from the policy that it follows, or a pipeline publishes one.
const (
	OriginBuild   Origin = "build"
	OriginPublish Origin = "publish"
)

// These repeat the content of an earlier release.
const (
	OriginPromote  Origin = "promote"  // From another channel.
	OriginRollback Origin = "rollback" // From the channel's past.
	OriginResign   Origin = "resign"   // From the release that it replaces, under another key.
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
	From   ReleaseID `json:"from,omitzero"`
	Actor  string    `json:"actor"`
	Reason string    `json:"reason,omitempty"` // In the actor's words.
	Time   time.Time `json:"time"`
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

// MaxReasonBytes bounds [Reissue.Reason].
const MaxReasonBytes = 1000

// Reissue asks for an earlier release's content as a channel's next release:
// a promotion, a rollback, or the same again under another key.
type Reissue struct {
	From    ReleaseID `json:"from"`
	Channel string    `json:"channel"`
	// Replaces, unless zero, is the sequence that the channel must still have.
	Replaces uint64 `json:"replaces,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Signed is that content, signed for the channel. Without it the server signs.
	Signed *Archives `json:"signed,omitempty"`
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

// Reissue returns the channel's newest release afterwards. If that has the content and key already, nothing is added.
func (c *Client) Reissue(ctx context.Context, reissue Reissue) (Release, error) {
	var release Release
	err := c.Do(ctx, http.MethodPost, ReissuesPath, reissue, &release)
	return release, err
}

// Archives returns the bundles of any release, which the caller must verify.
func (c *Client) Archives(ctx context.Context, id ReleaseID) (Archives, error) {
	var archives Archives
	path := strings.NewReplacer(":channel", url.PathEscape(id.Channel), ":sequence", strconv.FormatUint(id.Sequence, 10)).Replace(ArchivesPath)
	err := c.Do(ctx, http.MethodGet, path, nil, &archives)
	return archives, err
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
