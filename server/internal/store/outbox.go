package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"
)

// TopicOutbox changes when there is something new to deliver.
const TopicOutbox Topic = "outbox"

// Address is a channel, a pull request or a commit.
type Address struct {
	Channel    string `json:"channel,omitempty"`
	Repository string `json:"repository,omitempty"`
	Pull       int    `json:"pull,omitempty"`
	Commit     string `json:"commit,omitempty"`
	// Held means the pull request's comment on being held back, and not the one on its own refusals.
	Held bool `json:"held,omitempty"`
}

// Delivery is a row of the outbox: news of some denials for one address.
type Delivery struct {
	ID string
	// Lane is the same for all deliveries to one address, which leave in order.
	Lane    string
	Target  string // The address in words.
	Address Address
	// Batch is shared by the news that may go in one delivery, until its first attempt.
	Batch    string
	Due      time.Time
	Attempts int
	Error    string
	// Payload is what the first attempt sent, so that a repeat is the same.
	Payload string
	// Alone marks a delivery that tells of no denial.
	Alone bool
	// Delivered is set once the receiver has taken it, while its denials have yet to get a note of that.
	Delivered time.Time
	// SetAside is set while it is a dead letter, which is not tried and holds up nothing.
	SetAside time.Time
}

// EnqueueAlone adds a delivery that tells of no denial and is due now, unless its lane and batch have one that has not been tried yet.
func (tx *Tx) EnqueueAlone(ctx context.Context, d Delivery, now time.Time) error {
	if _, err := tx.untried(ctx, d); !errors.Is(err, ErrNotFound) {
		return err
	}
	d.Due, d.Alone = now, true
	if _, err := tx.addDelivery(ctx, d, now); err != nil {
		return err
	}
	return tx.notify(ctx, TopicOutbox)
}

func (tx *Tx) untried(ctx context.Context, d Delivery) (id string, err error) {
	return selectOne(ctx, tx.Queries, only[string], `SELECT id FROM outbox WHERE lane = $1 AND batch = $2 AND attempts = 0`, d.Lane, d.Batch)
}

func (tx *Tx) addDelivery(ctx context.Context, d Delivery, now time.Time) (id string, err error) {
	id = cmp.Or(d.ID, strings.ToLower(rand.Text()))
	_, err = tx.exec(ctx, `INSERT INTO outbox (id, lane, target, address, batch, created, due, attempts, error, payload, alone)
		VALUES ($1, $2, $3, $4, $5, $6, $7, 0, '', $8, $9)`, id, d.Lane, d.Target, jsonColumn{d.Address}, d.Batch, now, d.Due, d.Payload, d.Alone)
	return id, err
}

// Enqueue adds a denial to the delivery of that lane and batch which has not been tried yet, or to a new one.
// It takes the denial out of the lane's other untried deliveries, since each tells its state at the time of sending.
func (tx *Tx) Enqueue(ctx context.Context, d Delivery, denial string, now time.Time) error {
	id, err := tx.untried(ctx, d)
	if errors.Is(err, ErrNotFound) {
		id, err = tx.addDelivery(ctx, d, now)
	}
	if err != nil {
		return err
	}
	if _, err := tx.exec(ctx, `DELETE FROM outbox_denials WHERE denial = $1 AND delivery IN (SELECT id FROM outbox WHERE lane = $2 AND attempts = 0)`, denial, d.Lane); err != nil {
		return err
	}
	if _, err := tx.exec(ctx, `INSERT INTO outbox_denials (delivery, denial) VALUES ($1, $2)`, id, denial); err != nil {
		return err
	}
	return tx.notify(ctx, TopicOutbox)
}

// pruneDeliveries drops those whose denials are gone, and those that stand alone and were queued before a time.
func (tx *Tx) pruneDeliveries(ctx context.Context, before time.Time) error {
	_, err := tx.exec(ctx, `DELETE FROM outbox WHERE NOT EXISTS (SELECT 1 FROM outbox_denials WHERE delivery = id) AND (NOT alone OR created < $1)`, before)
	return err
}

// OutboxLanes lists the lanes in which a delivery is due and none is waiting for its next attempt.
func (q Queries) OutboxLanes(ctx context.Context, now time.Time) ([]string, error) {
	return selectAll(ctx, q, only[string], `SELECT lane FROM outbox WHERE set_aside = 0 GROUP BY lane
		HAVING MIN(due) <= $1 AND MAX(CASE WHEN attempts > 0 THEN due ELSE 0 END) <= $1`, now)
}

// NextDelivery returns the delivery whose turn it is in a lane. One that has been tried holds up the rest.
func (q Queries) NextDelivery(ctx context.Context, lane string, now time.Time) (Delivery, error) {
	d, err := selectOne(ctx, q, func(d *Delivery) []any {
		return []any{&d.ID, &d.Lane, &d.Target, jsonColumn{&d.Address}, &d.Batch, timeColumn{&d.Due}, &d.Attempts, &d.Error, &d.Payload, &d.Alone, timeColumn{&d.Delivered}}
	}, `SELECT id, lane, target, address, batch, due, attempts, error, payload, alone, delivered FROM outbox
		WHERE lane = $1 AND set_aside = 0 AND (attempts > 0 OR due <= $2) ORDER BY attempts = 0, serial LIMIT 1`, lane, now)
	if err == nil && d.Due.After(now) {
		return Delivery{}, ErrNotFound
	}
	return d, err
}

const inDelivery = `id IN (SELECT denial FROM outbox_denials WHERE delivery = $1 AND denial > $2 ORDER BY denial LIMIT $3) ORDER BY id`

// TellsOfDenials reports whether a delivery has any denial left to tell of.
func (q Queries) TellsOfDenials(ctx context.Context, delivery string) (bool, error) {
	return selectOne(ctx, q, only[bool], `SELECT EXISTS (SELECT 1 FROM outbox_denials WHERE delivery = $1)`, delivery)
}

// RecordsIn returns a batch of the records that a delivery tells of, with all of their sightings. They
// are in the order of their ids, from the first after the one given. There are none after the last.
func (q Queries) RecordsIn(ctx context.Context, delivery, after string) (records []Record, err error) {
	err = q.snapshot(ctx, func(q Queries) error {
		if records, err = q.bareRecords(ctx, inDelivery, delivery, after, batchRecords); err != nil {
			return err
		}
		records = lightBatch(records)
		return q.attachAll(ctx, records, allSightings)
	})
	return records, err
}

// TakeRecordsFrom takes a batch of records out of a delivery. It returns them without their sightings, and says whether more may be left.
func (tx *Tx) TakeRecordsFrom(ctx context.Context, delivery string) (records []Record, more bool, err error) {
	if records, err = tx.bareRecords(ctx, inDelivery, delivery, "", batchRecords); err != nil || len(records) == 0 {
		return nil, false, err
	}
	_, err = tx.exec(ctx, `DELETE FROM outbox_denials WHERE delivery = $1 AND denial <= $2`, delivery, records[len(records)-1].ID)
	return records, len(records) == batchRecords, err
}

// Reschedule stores what has changed about a delivery's attempts. It returns
// [ErrNotFound] if the delivery has been made, or a later attempt has begun.
func (tx *Tx) Reschedule(ctx context.Context, d Delivery) error {
	changed, err := tx.exec(ctx, `UPDATE outbox SET due = $2, attempts = $3, error = $4, payload = $5, set_aside = $6 WHERE id = $1 AND attempts <= $3 AND delivered = 0`,
		d.ID, d.Due, d.Attempts, d.Error, d.Payload, d.SetAside)
	if err == nil && changed == 0 {
		return ErrNotFound
	}
	return err
}

// MarkDelivered moves a delivery to a lane of its own, in which its denials get their notes while its address gets later news.
func (tx *Tx) MarkDelivered(ctx context.Context, id string, now time.Time) error {
	if _, err := tx.exec(ctx, `UPDATE outbox SET lane = 'delivered ' || id, delivered = $2, due = $2, payload = '', set_aside = 0 WHERE id = $1`, id, now); err != nil {
		return err
	}
	return tx.notify(ctx, TopicOutbox)
}

// DropSetAside removes a lane's dead letters.
func (tx *Tx) DropSetAside(ctx context.Context, lane string) error {
	_, err := tx.exec(ctx, `DELETE FROM outbox WHERE lane = $1 AND set_aside > 0`, lane)
	return err
}

// DeleteDelivery takes a delivery out of the outbox.
func (tx *Tx) DeleteDelivery(ctx context.Context, id string) error {
	_, err := tx.exec(ctx, `DELETE FROM outbox WHERE id = $1`, id)
	return err
}
