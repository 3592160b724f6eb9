package forge

import (
	"context"
	"net/url"
	"strings"
	"sync"
)

// MaxComment is the longest body, in bytes, that every forge takes along with the marker.
const MaxComment = 60_000

// UpsertComment keeps one comment for each key on a pull request: it replaces
// the one that it wrote before, or else adds one. It writes nothing if the
// text is already there, so it is safe to repeat after a failure. A comment of
// someone else's that imitates the marker is left alone.
func UpsertComment(ctx context.Context, c Client, number int, key, body string) error {
	return upsert(ctx, c, number, key, body, true)
}

// UpdateComment is [UpsertComment], but adds no comment where there is none.
func UpdateComment(ctx context.Context, c Client, number int, key, body string) error {
	return upsert(ctx, c, number, key, body, false)
}

func upsert(ctx context.Context, c Client, number int, key, body string, create bool) error {
	marker := "<!-- remit:" + url.QueryEscape(key) + " -->"
	body = marker + "\n" + strings.TrimSpace(body)
	self, err := c.Self(ctx)
	if err != nil {
		return err
	}
	comments, err := c.Comments(ctx, number)
	if err != nil {
		return err
	}
	for _, old := range comments {
		if !strings.HasPrefix(old.Body, marker) || self.ID != 0 && !old.By.Is(self) {
			continue
		}
		if old.Body == body {
			return nil
		}
		if err := c.WriteComment(ctx, number, Comment{ID: old.ID, Body: body}); !IsRefusal(err) {
			return err
		}
	}
	if !create {
		return nil
	}
	return c.WriteComment(ctx, number, Comment{Body: body})
}

// Identity remembers whose token a client holds. A GitHub App's token, or a
// narrowly scoped one, may not ask; but the reply to anything that it writes
// names the account.
type Identity struct {
	mu    sync.Mutex
	user  User
	asked bool
}

// Learn notes the account that the forge credited with a write.
func (i *Identity) Learn(user User) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if user.ID != 0 {
		i.user = user
	}
}

// Get returns the account, calling ask if it is not known yet. A refusal gives the zero User.
func (i *Identity) Get(ask func() (User, error)) (User, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.user.ID != 0 || i.asked {
		return i.user, nil
	}
	user, err := ask()
	if err != nil && !IsRefusal(err) {
		return User{}, Explain(err, "ask whose token this is", "")
	}
	i.user, i.asked = user, true
	return user, nil
}
