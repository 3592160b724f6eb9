package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// DeadLettersPath lists dead letters. A POST to DeadLettersPath/ID/retry queues one again, and a DELETE of DeadLettersPath/ID drops it.
const DeadLettersPath = "/api/v1/dead-letters"

// AllDeadLetters, in the place of an id, means every dead letter.
const AllDeadLetters = "all"

// DeadLetter is an agent's event that the server could not act on, or a delivery that its receiver refused.
// It has been set aside so that it holds up nothing, and waits for somebody to retry or discard it.
type DeadLetter struct {
	ID       string    `json:"id"`
	Kind     string    `json:"kind"`    // "event" or "delivery".
	Subject  string    `json:"subject"` // In words, such as "channel shop-alerts".
	SetAside time.Time `json:"setAside"`
	Attempts int       `json:"attempts"`
	Error    string    `json:"error"` // Of the last attempt.
}

// DeadLetterList answers [DeadLettersPath], newest first.
type DeadLetterList struct {
	Letters []DeadLetter `json:"deadLetters"`
	// Total counts them all, listed or not.
	Total int `json:"total"`
}

// DeadLettersChanged says how many dead letters were retried or discarded.
type DeadLettersChanged struct {
	Count int64 `json:"count"`
}

// DeadLetters returns up to limit dead letters.
func (c *Client) DeadLetters(ctx context.Context, limit int) (DeadLetterList, error) {
	var list DeadLetterList
	err := c.Do(ctx, http.MethodGet, DeadLettersPath+"?limit="+strconv.Itoa(limit), nil, &list)
	return list, err
}

// RetryDeadLetter queues a dead letter again, and returns how many that was.
func (c *Client) RetryDeadLetter(ctx context.Context, id string) (int64, error) {
	var changed DeadLettersChanged
	err := c.Do(ctx, http.MethodPost, DeadLettersPath+"/"+url.PathEscape(id)+"/retry", nil, &changed)
	return changed.Count, err
}

// DiscardDeadLetter drops a dead letter, and returns how many that was.
func (c *Client) DiscardDeadLetter(ctx context.Context, id string) (int64, error) {
	var changed DeadLettersChanged
	err := c.Do(ctx, http.MethodDelete, DeadLettersPath+"/"+url.PathEscape(id), nil, &changed)
	return changed.Count, err
}
