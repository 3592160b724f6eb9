// Package archive writes and reads signed OPA bundles.
//
// [Write] packs [Contents] with a manifest and an ES256 signature, in the form
// that a stock OPA verifies. [Read] returns contents only when a trusted key
// signed exactly those files. It does no I/O, stays within [MaxBytes],
// [MaxUnpackedBytes] and [MaxFiles], and parses no policy file before the
// signature has been found to cover it.
package archive

import (
	"errors"
	"fmt"
)

// The limits on one bundle. Five hundred rules take under a twentieth of each.
const (
	MaxBytes         = 16 << 20
	MaxUnpackedBytes = 64 << 20
	MaxFiles         = 20_000

	// maxIndexBytes bounds the manifest and the signature, which are parsed before they are trusted.
	maxIndexBytes = 8 << 20
)

// The reasons for which [Read] refuses an archive.
var (
	ErrMalformed  = errors.New("not a readable bundle")
	ErrTooLarge   = errors.New("bundle is too large")
	ErrUnsigned   = errors.New("bundle is not signed")
	ErrUnknownKey = errors.New("bundle is signed by a key that is not trusted")
	ErrAltered    = errors.New("bundle does not match its signature")
	ErrFormat     = errors.New("bundle format is not supported")
)

func refuse(reason error, format string, args ...any) error {
	return fmt.Errorf("%w: %s", reason, fmt.Sprintf(format, args...))
}
