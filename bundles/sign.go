package bundles

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/remit/remit/bundles/internal/archive"
	"github.com/remit/remit/internal/diag"
)

// DefaultChannel is the channel used when none is named.
const DefaultChannel = "stable"

// MaxArchiveBytes is the size of the largest signed bundle that [Open] accepts.
const MaxArchiveBytes = archive.MaxBytes

// The reasons for which [Open] and a [Client] refuse a bundle. Test for them with [errors.Is].
var (
	ErrMalformed    = archive.ErrMalformed
	ErrTooLarge     = archive.ErrTooLarge
	ErrUnsigned     = archive.ErrUnsigned
	ErrUnknownKey   = archive.ErrUnknownKey
	ErrAltered      = archive.ErrAltered
	ErrFormat       = archive.ErrFormat
	ErrWrongGate    = errors.New("bundle is signed for another scope")
	ErrWrongChannel = errors.New("bundle is signed for another channel")
	ErrOlder        = errors.New("bundle is older than one already accepted")
)

var refusalHints = map[error]string{
	ErrMalformed:  "fetch it again, or make one with remit build",
	ErrUnsigned:   "sign it with remit build --key",
	ErrUnknownKey: "if that key is the policy owner's, add its signing.pub to --trust",
	ErrAltered:    "do not use it; fetch it again from where it was published",
	ErrFormat:     "build and read bundles with the same version of remit",
}

// Release places a signed bundle in a channel's history. Both bundles of a release carry the same one.
type Release struct {
	Channel  string // Empty means DefaultChannel.
	Commit   string
	Sequence uint64 // From NextSequence.
}

// NextSequence returns the sequence for a release signed now that follows the
// given one, or 0 if none is known. It is never below the time in milliseconds,
// so it keeps growing when the record of earlier releases is lost.
func NextSequence(now time.Time, after uint64) uint64 {
	return max(uint64(max(now.UnixMilli(), 0)), after+1)
}

var channelPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

// CheckChannel refuses a name that could not be a folder in a URL or on a mirror's disk.
func CheckChannel(name string) error {
	if channelPattern.MatchString(name) {
		return nil
	}
	return diag.WithHint(fmt.Errorf("%.80q is not a channel name", name),
		"use up to 63 lower-case letters, digits, dots, dashes and underscores, such as stable or canary")
}

// Sign returns the bundle as a signed archive that [Open] and a stock OPA can verify.
func (b *Bundle) Sign(key *SigningKey, release Release) ([]byte, error) {
	if key == nil {
		return nil, diag.WithHint(errors.New("no key to sign with"), keygenHint)
	}
	if release.Channel == "" {
		release.Channel = DefaultChannel
	}
	if err := CheckChannel(release.Channel); err != nil {
		return nil, err
	}
	signed := archive.Release{Channel: release.Channel, Commit: release.Commit, Sequence: release.Sequence}
	raw, err := archive.Write(b.contents, signed, key.id, key.private)
	if err != nil {
		return nil, fmt.Errorf("sign the %s bundle: %w", b.contents.Gate, err)
	}
	return raw, nil
}

// Expect is what [Open] requires of a bundle.
type Expect struct {
	Trust       *Trust
	Gate        Gate   // Empty accepts either.
	Channel     string // Empty accepts any.
	MinSequence uint64
}

// Open verifies a signed archive and then compiles it.
func Open(signed []byte, expect Expect) (*Bundle, error) {
	contents, info, err := verifyArchive(signed, expect)
	if err != nil {
		return nil, err
	}
	return load(contents, info)
}

func verifyArchive(raw []byte, expect Expect) (archive.Contents, Info, error) {
	if len(expect.Trust.byID()) == 0 {
		return archive.Contents{}, Info{}, errNoTrust
	}
	signed, err := archive.Read(raw, expect.Trust.byID())
	if err != nil {
		if hint, ok := refusalHints[errors.Unwrap(err)]; ok {
			err = diag.WithHint(err, hint)
		}
		return archive.Contents{}, Info{}, err
	}
	info := Info{
		Gate: Gate(signed.Contents.Gate), Revision: signed.Contents.Revision(), KeyID: signed.KeyID,
		Commit: signed.Release.Commit, Channel: signed.Release.Channel, Format: signed.Release.Format, Sequence: signed.Release.Sequence,
	}
	return signed.Contents, info, expect.check(info)
}

func (e Expect) check(info Info) error {
	switch {
	case info.Gate != GateCluster && info.Gate != GateForge:
		return fmt.Errorf("%w: %q is neither cluster nor forge", ErrWrongGate, info.Gate)
	case e.Gate != "" && info.Gate != e.Gate:
		return diag.WithHint(fmt.Errorf("%w: %s, not %s", ErrWrongGate, info.Gate, e.Gate),
			"check that cluster.tar.gz and forge.tar.gz were not swapped")
	case e.Channel != "" && info.Channel != e.Channel:
		return diag.WithHint(fmt.Errorf("%w: %q, not %q", ErrWrongChannel, info.Channel, e.Channel),
			"pass the right --channel, or move the release with remit promote")
	case info.Sequence < e.MinSequence:
		return olderError(info.Sequence, e.MinSequence)
	}
	return nil
}

func olderError(offered, accepted uint64) error {
	return diag.WithHint(fmt.Errorf("%w: offered sequence %d, accepted %d", ErrOlder, offered, accepted),
		"to revert, publish the old content as a new release with remit rollback")
}
