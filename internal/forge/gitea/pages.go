package gitea

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/remit/remit/internal/forge"
)

const (
	// pageSize is the largest that Gitea allows by default. A server may cap it lower without saying so.
	pageSize = 50
	maxPages = forge.MaxItems / pageSize
)

func readPage[T any](ctx context.Context, a api, path string, page int) ([]T, error) {
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	var items []T
	err := a.get(ctx, fmt.Sprintf("%s%slimit=%d&page=%d", path, separator, pageSize, page), &items)
	return items, err
}

// pages reads a list up to its first empty page. A short page proves nothing,
// since the server caps the page size without saying so.
func pages[T any](ctx context.Context, a api, path string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page := 1; ; page++ {
			items, err := readPage[T](ctx, a, path, page)
			if err != nil {
				yield(*new(T), err)
				return
			}
			if len(items) == 0 {
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

// sparsePages reads a list from which Gitea hides entries after it has cut the
// page, as it does with reviews and timelines. An empty page can then lie in
// the middle, and looks the same as one past the end. So the list ends only
// after as many empty pages in a row as gap allows, given what was read so far.
func sparsePages[T any](ctx context.Context, a api, path string, id func(T) int64, gap func(read []T) int) ([]T, error) {
	var all []T
	seen := map[int64]bool{}
	for page, empty := 1, 0; empty < gap(all); page++ {
		items, err := readPage[T](ctx, a, path, page)
		if err != nil {
			return nil, err
		}
		empty++
		for _, item := range items {
			// An entry comes twice if the list grew between two pages.
			if !seen[id(item)] {
				seen[id(item)], all, empty = true, append(all, item), 0
			}
		}
		if len(all) > forge.MaxItems {
			return nil, forge.ErrTooMany
		}
	}
	return all, nil
}
