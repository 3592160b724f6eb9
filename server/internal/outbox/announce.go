package outbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/server/internal/store"
)

// DigestBatch is the batch in which a channel's warnings are collected.
const DigestBatch = "digest"

// Announce queues what a record's forge and channels have not heard yet. The caller stores the record afterwards.
func Announce(ctx context.Context, tx *store.Tx, config *routing.Config, r *store.Record, now time.Time) error {
	return announce(ctx, tx, config, r, r.Severity == api.SeverityWarning, now)
}

// AnnounceInDigest is [Announce] for one of a flood of records, whose news waits for the channels' next digest.
func AnnounceInDigest(ctx context.Context, tx *store.Tx, config *routing.Config, r *store.Record, now time.Time) error {
	return announce(ctx, tx, config, r, true, now)
}

func announce(ctx context.Context, tx *store.Tx, config *routing.Config, r *store.Record, inDigest bool, now time.Time) error {
	news := string(r.Standing())
	if r.Attribution.Cause == api.CausePending {
		news = string(api.CausePending)
	}
	if r.State == api.DenialResolved {
		if r.Told == "" {
			return nil // It was over before anybody heard of it.
		}
		news = string(api.DenialResolved)
	}
	heard := slices.Clone(r.Channels)
	if r.State == api.DenialOpen {
		r.Channels = slices.Compact(slices.Sorted(slices.Values(slices.Concat(heard, config.ChannelsOf(r.Teams)))))
	}
	for _, channel := range r.Channels {
		if r.Told == news && slices.Contains(heard, channel) {
			continue
		}
		d := toChannel(channel)
		d.Batch, d.Due = news, now
		if commit := r.Attribution.Commit; commit != nil {
			d.Batch += " " + commit.ID
		}
		if inDigest {
			d.Batch, d.Due = DigestBatch, now.Add(time.Duration(config.Digest))
		}
		if err := tx.Enqueue(ctx, d, r.ID, now); err != nil {
			return err
		}
	}
	r.Told = news
	return UpdateForge(ctx, tx, r.Denial, now)
}

// UpdateForge queues a fresh comment and status for a refusal that a commit is blamed for.
func UpdateForge(ctx context.Context, tx *store.Tx, d api.Denial, now time.Time) error {
	commit, repository := d.Attribution.Commit, d.Attribution.Repository
	if commit == nil || d.Severity != api.SeverityRefused {
		return nil
	}
	deliveries := []store.Delivery{{
		Lane: "commit " + repository + " " + commit.ID, Target: "the status of commit " + forge.Short(commit.ID),
		Address: store.Address{Repository: repository, Commit: commit.ID}, Due: now,
	}}
	if pull := commit.Pull; pull != nil {
		deliveries = append(deliveries, store.Delivery{
			Lane: fmt.Sprint("pull ", repository, " ", pull.Number), Target: fmt.Sprintf("a comment on pull request #%d", pull.Number),
			Address: store.Address{Repository: repository, Pull: pull.Number}, Due: now,
		})
	}
	for _, delivery := range deliveries {
		if err := tx.Enqueue(ctx, delivery, d.ID, now); err != nil {
			return err
		}
	}
	return nil
}
