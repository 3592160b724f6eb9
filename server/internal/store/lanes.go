package store

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

// Lanes is work that comes in independent queues, so that a slow one holds up no other.
type Lanes struct {
	Topic Topic
	// Width is how many lanes one replica works on at a time.
	Width int
	// Due lists the lanes that have work.
	Due func(ctx context.Context, now time.Time) ([]string, error)
	// Work does some of a lane's work. It never runs twice at once for one lane in one replica.
	Work func(ctx context.Context, lane string) error
}

// ErrUnfinished is returned by a lane's Work that has stopped to give other lanes a turn, and wants the next without delay.
var ErrUnfinished = errors.New("the lane has more work")

const lanePeriod = 500 * time.Millisecond

// RunLanes works on the lanes that are due until ctx ends.
func (s *Store) RunLanes(ctx context.Context, log *slog.Logger, lanes Lanes) {
	var workers sync.WaitGroup
	defer workers.Wait()
	var busy sync.Map
	slots := make(chan struct{}, lanes.Width)
	s.Watch(ctx, log, lanes.Topic, lanePeriod, func(ctx context.Context) error {
		due, err := lanes.Due(ctx, time.Now())
		for _, lane := range due {
			if _, taken := busy.LoadOrStore(lane, true); taken {
				continue
			}
			slots <- struct{}{}
			workers.Go(func() {
				err := lanes.Work(ctx, lane)
				busy.Delete(lane)
				<-slots
				switch {
				case errors.Is(err, ErrUnfinished):
					s.topics.wake(lanes.Topic)
				case err != nil && !errors.Is(err, ErrBusy) && ctx.Err() == nil:
					log.Error("background work failed, and will be retried", "work", lanes.Topic, "lane", lane, "error", err)
				}
			})
		}
		return err
	})
}
