// Package distribute serves each channel's newest release by OPA's bundle protocol.
//
// A [Shelf] holds the releases in memory, once for all clients, and so serves
// them while the database is down. It never replaces a release with an older
// one, and never offers a client an older one than its ETag names.
package distribute

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/store"
)

// refreshPeriod is how late a release can be when word of it was lost.
const refreshPeriod = 2 * time.Second

// Shelf holds what is being served.
type Shelf struct {
	db       *store.Store
	channels atomic.Pointer[map[string]*held] // The map is never changed once stored.
	updating sync.Mutex
	closing  chan struct{}
	awaited  string
	arrived  <-chan struct{}

	nextRevocation func() <-chan struct{}

	sequence   *prometheus.GaugeVec
	databaseUp prometheus.Gauge
	longPolls  prometheus.Gauge
}

// held is one release, ready to send.
type held struct {
	sequence uint64
	files    map[string]file
	replaced chan struct{} // Closed when the channel has a newer release.
}

// NewShelf loads every channel's newest release.
func NewShelf(ctx context.Context, db *store.Store, metrics prometheus.Registerer) (*Shelf, error) {
	s := newShelf(db, metrics)
	return s, s.refresh(ctx)
}

func newShelf(db *store.Store, metrics prometheus.Registerer) *Shelf {
	with := promauto.With(metrics)
	s := &Shelf{
		db: db, closing: make(chan struct{}),
		sequence: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "remit_release_sequence", Help: "Sequence of the release being served.",
		}, []string{"channel"}),
		databaseUp: with.NewGauge(prometheus.GaugeOpts{Name: "remit_database_up", Help: "1 if the last look at the database worked."}),
		longPolls:  with.NewGauge(prometheus.GaugeOpts{Name: "remit_long_polls", Help: "Clients that are waiting for a release."}),
	}
	s.channels.Store(&map[string]*held{})
	return s
}

// AwaitFirst makes requests for a channel that has no release yet wait until
// done is closed, so that a client started with the server gets its first build.
// Call it before serving.
func (s *Shelf) AwaitFirst(channel string, done <-chan struct{}) {
	s.awaited, s.arrived = channel, done
}

// Run follows the database until ctx ends, and then releases every long poll.
func (s *Shelf) Run(ctx context.Context, log *slog.Logger) {
	defer close(s.closing)
	s.db.Watch(ctx, log, store.TopicReleases, refreshPeriod, s.refresh)
}

// Has reports whether the channel has a release to serve.
func (s *Shelf) Has(channel string) bool { return s.get(channel) != nil }

func (s *Shelf) get(channel string) *held { return (*s.channels.Load())[channel] }

// Put serves a release that is in the database, unless a newer one is served already.
func (s *Shelf) Put(id api.ReleaseID, archives api.Archives) {
	next := &held{sequence: id.Sequence, replaced: make(chan struct{}), files: map[string]file{
		"cluster.tar.gz": newFile(id.Sequence, archives.Cluster),
		"forge.tar.gz":   newFile(id.Sequence, archives.Forge),
	}}
	s.updating.Lock()
	defer s.updating.Unlock()
	previous := s.get(id.Channel)
	if previous != nil && previous.sequence >= id.Sequence {
		return
	}
	channels := maps.Clone(*s.channels.Load())
	channels[id.Channel] = next
	s.channels.Store(&channels)
	s.sequence.WithLabelValues(id.Channel).Set(float64(id.Sequence))
	if previous != nil {
		close(previous.replaced)
	}
}

func (s *Shelf) refresh(ctx context.Context) error {
	if err := s.loadNewer(ctx); err != nil {
		s.databaseUp.Set(0)
		return err
	}
	s.databaseUp.Set(1)
	return nil
}

func (s *Shelf) loadNewer(ctx context.Context) error {
	heads, err := s.db.Heads(ctx)
	if err := cmp.Or(s.db.Present(), err); err != nil {
		return err
	}
	for _, head := range heads {
		if have := s.get(head.Channel); have != nil && have.sequence >= head.Sequence {
			continue
		}
		archives, err := s.db.Archives(ctx, head.ReleaseID)
		if err != nil {
			return err
		}
		s.Put(head.ReleaseID, archives)
	}
	return nil
}
