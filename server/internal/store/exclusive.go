package store

import (
	"context"
	"errors"
	"sync"
	"time"
)

// ErrBusy says that another replica is doing the work.
var ErrBusy = errors.New("another replica is doing this")

// Exclusively runs long work unless another replica is running work of that
// name. It saves effort and guarantees nothing: the claim ends with this
// replica's connection, so the work's own writes must still take [Tx.Lock].
func (s *Store) Exclusively(ctx context.Context, name string, work func() error) error {
	if s.dialect.tryLock == "" {
		return work()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	begun, err := s.db.BeginTx(ctx, s.dialect.txOptions())
	if err != nil {
		return failure(err)
	}
	defer func() { _ = begun.Rollback() }() // It fails only if the connection, and so the claim, is gone already.
	claim := Queries{begun}
	switch claimed, err := selectOne(ctx, claim, only[bool], s.dialect.tryLock, "work/"+name); {
	case err != nil:
		return err
	case !claimed:
		return ErrBusy
	}
	done := make(chan struct{})
	var keeper sync.WaitGroup
	defer keeper.Wait()
	defer close(done)
	keeper.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(pingPeriod):
				_, _ = selectOne(ctx, claim, only[int], `SELECT 1`) // A lost claim costs a second build at most.
			}
		}
	})
	return work()
}
