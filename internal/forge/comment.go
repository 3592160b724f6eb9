package forge

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"
)

// MaxComment is the longest body, in bytes, that every forge takes along with the marker.
const MaxComment = 60_000

// UpsertComment keeps one comment for each key on a pull request: it replaces
// the one that it wrote before, or else adds one. It writes nothing if the
// text is already there, so it is safe to repeat after a failure. A comment of
// someone else's that imitates the marker is left alone. A body that is longer
// than [MaxComment] is cut, and says so.
func UpsertComment(ctx context.Context, c Client, number int, key, body string) error {
	return upsert(ctx, c, number, key, body, true)
}

// UpdateComment is [UpsertComment], but adds no comment where there is none.
func UpdateComment(ctx context.Context, c Client, number int, key, body string) error {
	return upsert(ctx, c, number, key, body, false)
}

func upsert(ctx context.Context, c Client, number int, key, body string, create bool) error {
	marker := "<!-- remit:" + url.QueryEscape(key) + " -->"
	body = marker + "\n" + fit(strings.TrimSpace(body))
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

// fit cuts Markdown that is too long for a comment. It keeps whole lines, since
// half a code span would turn text into markup, and closes a block left open.
func fit(body string) string {
	if len(body) <= MaxComment {
		return body
	}
	const notice = "\nThe rest does not fit in a comment."
	var kept strings.Builder
	openFence := ""
	for line := range strings.Lines(body) {
		fence := openFence
		ticks := line[:len(line)-len(strings.TrimLeft(line, "`"))]
		if openFence == "" && len(ticks) >= 3 && !strings.Contains(line[len(ticks):], "`") {
			fence = ticks + "\n"
		} else if line == openFence {
			fence = ""
		}
		if kept.Len()+len(line)+len(fence)+len(notice) > MaxComment {
			break
		}
		kept.WriteString(line)
		openFence = fence
	}
	return kept.String() + openFence + notice
}

// Identity remembers whose token a client holds. A GitHub App's token, or a
// narrowly scoped one, may not ask; but the reply to anything that it writes
// names the account.
type Identity struct {
	mu   sync.Mutex
	user User
	// refusal is why the forge would not name the account.
	refusal error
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
	user, err := i.Require(ask)
	if IsRefusal(err) {
		return User{}, nil
	}
	return user, Explain(err, "ask whose token this is", "")
}

// Require is [Identity.Get], but a refusal is an error.
func (i *Identity) Require(ask func() (User, error)) (User, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.user.ID != 0 {
		return i.user, nil
	}
	if i.refusal != nil {
		return User{}, i.refusal
	}
	user, err := ask()
	if err == nil && user.ID == 0 {
		err = errors.New("the reply names no account")
	}
	if IsRefusal(err) {
		i.refusal = err
	}
	if err == nil {
		i.user = user
	}
	return i.user, err
}

// OwnAccounts implements [Client.OwnAccounts] from the two functions that name
// each token's account. Permission is as for [Explain].
func OwnAccounts(config Config, permission string, forgeToken, teamsToken func() (User, error)) ([]User, error) {
	const why = ", so that its own approval does not count"
	self, err := forgeToken()
	if err != nil {
		return nil, Explain(err, "ask whose the forge token is"+why, permission)
	}
	if config.TeamsToken == config.Token {
		return []User{self}, nil
	}
	reader, err := teamsToken()
	if err != nil {
		return nil, Explain(err, "ask whose the teams token is"+why, permission+", and so does the teams token")
	}
	return []User{self, reader}, nil
}
