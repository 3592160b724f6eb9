package forge

import (
	"iter"
	"slices"
)

// Bounded ends a paged list with [ErrTooMany] once it passes [MaxItems], so
// that a server which never stops paging cannot hold a client for ever.
func Bounded[T any](items iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		count := 0
		for item, err := range items {
			if count++; count > MaxItems {
				err = ErrTooMany
			}
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}

// Collect reads a paged list to its end, and keeps what convert accepts.
func Collect[T, U any](items iter.Seq2[T, error], convert func(T) (U, bool)) ([]U, error) {
	var all []U
	for item, err := range Bounded(items) {
		if err != nil {
			return nil, err
		}
		if converted, ok := convert(item); ok {
			all = append(all, converted)
		}
	}
	return all, nil
}

// RecentActivity is how many entries of a forge's record [Client.RecentPushes] reads. They fit on one page.
const RecentActivity = 25

// Limit ends a list early. It is [Bounded] or [Newest].
type Limit[T any] func(iter.Seq2[T, error]) iter.Seq2[T, error]

// Newest ends a list after [RecentActivity] entries.
func Newest[T any](items iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		count := 0
		for item, err := range items {
			if count++; !yield(item, err) || count == RecentActivity {
				return
			}
		}
	}
}

// ConvertPushes turns a forge's paged activity into what [Client.Pushes]
// yields, keeping what convert accepts. Permission is as for [Explain].
func ConvertPushes[T any](branch Branch, activity iter.Seq2[T, error], permission string, convert func(T) (Push, bool)) iter.Seq2[Push, error] {
	return func(yield func(Push, error) bool) {
		if branch.Name == "" {
			yield(Push{}, errNoBranch)
			return
		}
		for entry, err := range Bounded(activity) {
			if err != nil {
				yield(Push{}, Explain(err, "list the pushes to "+branch.Name, permission))
				return
			}
			if push, ok := convert(entry); ok && !yield(push, nil) {
				return
			}
		}
	}
}

// LatestStatuses implements [Client.Statuses] from a list in which the latest of each name comes first. It reads no further than it must.
func LatestStatuses[T any](listed iter.Seq2[T, error], names []string, convert func(T) Status) (latest []Status, err error) {
	for item, err := range Bounded(listed) {
		if err != nil {
			return nil, err
		}
		status := convert(item)
		if slices.Contains(names, status.Name) && !slices.ContainsFunc(latest, func(s Status) bool { return s.Name == status.Name }) {
			latest = append(latest, status)
		}
		if len(latest) == len(names) {
			break
		}
	}
	return latest, nil
}
