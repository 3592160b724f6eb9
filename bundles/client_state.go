package bundles

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/remit/remit/internal/atomicfile"
)

// Saved is what a [Client] needs to start without its server, and to refuse an older bundle afterwards.
type Saved struct {
	// Archive is the signed bundle, byte for byte. It is verified again when loaded.
	Archive []byte `json:"archive,omitempty"`
	// Sequence is the highest accepted. It holds even if Archive is lost or damaged.
	Sequence uint64 `json:"sequence"`
	// KeyID and Channel say whose sequence it is.
	KeyID   string `json:"keyId"`
	Channel string `json:"channel"`
}

// State is where one [Client] keeps its [Saved].
type State interface {
	// Load returns the zero Saved, and no error, if nothing was ever saved.
	Load(ctx context.Context) (Saved, error)
	Save(ctx context.Context, saved Saved) error
}

// DirState is a [State] in the named directory, which it creates. Each client needs its own.
type DirState string

func (d DirState) archivePath() string  { return filepath.Join(string(d), "bundle.tar.gz") }
func (d DirState) sequencePath() string { return filepath.Join(string(d), "sequence.json") }

// Load reads the two files. Either is enough to know the sequence, so the other may be absent or damaged.
func (d DirState) Load(context.Context) (Saved, error) {
	var saved Saved
	record, err := readAtMost(d.sequencePath(), 4<<10)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Saved{}, err
	}
	if json.Unmarshal(record, &saved) != nil {
		saved = Saved{}
	}
	saved.Archive, err = readAtMost(d.archivePath(), MaxArchiveBytes+1)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Saved{}, err
	}
	return saved, nil
}

// Save replaces each file whole. The archive goes first, so that a crash between the two leaves one that loads.
func (d DirState) Save(_ context.Context, saved Saved) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	if err := atomicfile.Write(d.archivePath(), saved.Archive, 0o600); err != nil {
		return err
	}
	saved.Archive = nil
	record, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	return atomicfile.Write(d.sequencePath(), record, 0o600)
}
