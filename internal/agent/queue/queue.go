// Package queue carries an agent's events to the server.
//
// [Queue.Add] writes an event to disk, and a [Sender] deletes it once the server
// has stored it, so neither a restart nor an outage loses one. The queue is
// bounded: when it is full the oldest events go, audits first, and are counted.
package queue

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/remit/remit/internal/api"
)

// Limits bound a queue.
type Limits struct {
	Events int
	Bytes  int64
}

// DefaultLimits hold days of a busy cluster's denials.
var DefaultLimits = Limits{Events: 10_000, Bytes: 64 << 20}

// maxBatchBytes leaves room in a report for what surrounds the events.
const maxBatchBytes = api.MaxReportBytes - 256<<10

const (
	eventSuffix = ".json"
	auditSuffix = ".audit.json"
	partSuffix  = ".part"
)

// Queue is a folder with one file for each event. It is safe for concurrent use.
type Queue struct {
	dir     string
	limits  Limits
	dropped atomic.Uint64
	added   chan struct{}

	mu    sync.Mutex
	files []file // Oldest first.
	bytes int64
	next  uint64
}

type file struct {
	name string
	size int64
}

// Open returns the queue in dir, with the events that an earlier process left there.
func Open(dir string, limits Limits) (*Queue, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("open the report queue: %w", err)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("open the report queue: %w", err)
	}
	q := &Queue{dir: dir, limits: limits, added: make(chan struct{}, 1)}
	for _, entry := range entries {
		digits, _, _ := strings.Cut(entry.Name(), ".")
		number, notOurs := strconv.ParseUint(digits, 10, 64)
		info, gone := entry.Info()
		switch {
		case notOurs != nil || gone != nil:
		case strings.HasSuffix(entry.Name(), partSuffix):
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		default:
			q.files = append(q.files, file{entry.Name(), info.Size()})
			q.bytes += info.Size()
			q.next = number + 1
		}
	}
	return q, nil
}

// Add stores an event. One that cannot be stored is counted as dropped.
func (q *Queue) Add(event api.Event) error {
	if err := q.add(event); err != nil {
		q.CountDrop()
		return fmt.Errorf("queue an event: %w", err)
	}
	q.Wake()
	return nil
}

func (q *Queue) add(event api.Event) error {
	raw, err := json.Marshal(event)
	if err != nil {
		return err
	}
	if len(raw) > maxBatchBytes {
		return fmt.Errorf("it has %d bytes, and the limit is %d", len(raw), maxBatchBytes)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	suffix := eventSuffix
	if event.Audit != nil {
		suffix = auditSuffix
	}
	f := file{fmt.Sprintf("%020d%s", q.next, suffix), int64(len(raw))}
	if err := writeFile(filepath.Join(q.dir, f.name), raw); err != nil {
		return err
	}
	q.next++
	q.files = append(q.files, f)
	q.bytes += f.size
	for len(q.files) > q.limits.Events || q.bytes > q.limits.Bytes {
		// The next audit repeats all that an old one said. Nothing repeats a denial.
		q.removeAt(max(0, slices.IndexFunc(q.files, func(f file) bool { return strings.HasSuffix(f.name, auditSuffix) })))
		q.CountDrop()
	}
	return nil
}

func writeFile(path string, raw []byte) error {
	f, err := os.OpenFile(path+partSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(raw)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		_ = os.Remove(f.Name())
		return err
	}
	return os.Rename(f.Name(), path)
}

func (q *Queue) removeAt(i int) {
	// A file that stays is sent again after a restart, and the server drops the repeat.
	_ = os.Remove(filepath.Join(q.dir, q.files[i].name))
	q.bytes -= q.files[i].size
	q.files = slices.Delete(q.files, i, i+1)
}

// peek returns up to limit of the oldest events that fit in a report, and their files' names.
func (q *Queue) peek(limit int) (events []api.Event, names []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var size int64
	for len(events) < min(limit, len(q.files)) {
		f := q.files[len(events)]
		if size += f.size; size > maxBatchBytes && len(events) > 0 {
			break
		}
		var event api.Event
		raw, err := os.ReadFile(filepath.Join(q.dir, f.name))
		if err != nil || json.Unmarshal(raw, &event) != nil {
			q.removeAt(len(events))
			q.CountDrop()
			continue
		}
		events, names = append(events, event), append(names, f.name)
	}
	return events, names
}

func (q *Queue) remove(names []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, name := range names {
		if i := slices.IndexFunc(q.files, func(f file) bool { return f.name == name }); i >= 0 {
			q.removeAt(i)
		}
	}
}

// Wake makes the sender report now, even if there is no event.
func (q *Queue) Wake() {
	select {
	case q.added <- struct{}{}:
	default:
	}
}

// Len returns the number of events that wait.
func (q *Queue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.files)
}

// CountDrop records the loss of one event.
func (q *Queue) CountDrop() { q.dropped.Add(1) }

// Dropped returns the number of events lost since [Open].
func (q *Queue) Dropped() uint64 { return q.dropped.Load() }
