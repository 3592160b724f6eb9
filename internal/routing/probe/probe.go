// Package probe tries out a routing file before a denial depends on it.
//
// [Run] uses each forge token and each channel as the server would, and yields one
// [Result] for each thing that it tried. It contacts only what the file names, and
// writes to a forge only on the pull requests that it is given.
package probe

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/chat"
	"github.com/remit/remit/internal/routing"
)

// Verdict says how one check went.
type Verdict string

// The verdicts. Warning is for a setting that works, and is probably not what was meant.
const (
	OK         Verdict = "ok"
	Warning    Verdict = "warning"
	NotChecked Verdict = "not checked"
	Failed     Verdict = "failed"
)

// Result is the outcome of one check.
type Result struct {
	Verdict Verdict
	// Subject is the part of the file, such as "channel shop".
	Subject string
	Text    string
	Hint    string
}

// Options say how far the checks may go.
type Options struct {
	// DryRun sends no message.
	DryRun bool
	// Pulls gives, by a repository's OWNER/NAME, a pull request on which to write a comment and a status.
	Pulls map[string]int
	// Timeout bounds the checks of one repository or one channel.
	Timeout time.Duration
}

// Run checks the file's settings, then each repository, then each channel.
func Run(ctx context.Context, config *routing.Config, opts Options) iter.Seq[Result] {
	checks := []func(context.Context) []Result{func(context.Context) []Result { return settings(config) }}
	for _, host := range config.Forges {
		for _, listed := range host.Repositories {
			checks = append(checks, func(ctx context.Context) []Result { return repository(ctx, config, host, listed, opts) })
		}
	}
	for _, name := range slices.Sorted(maps.Keys(config.Channels)) {
		checks = append(checks, func(ctx context.Context) []Result { return []Result{channel(ctx, config, name, opts.DryRun)} })
	}
	return func(yield func(Result) bool) {
		for _, check := range checks {
			limited, cancel := context.WithTimeout(ctx, opts.Timeout)
			results := check(limited)
			cancel()
			for _, result := range results {
				if !yield(result) {
					return
				}
			}
		}
	}
}

// settings looks for news that would reach nobody, or reach them without its cause or its link.
func settings(config *routing.Config) []Result {
	results := []Result{{Verdict: OK, Subject: "the file", Text: "it is valid"}}
	warn := func(subject, text, hint string) { results = append(results, Result{Warning, subject, text, hint}) }
	if config.URL == "" {
		warn("url", "it is not set, so messages do not link to the pages", "set it to the server's address in a browser")
	}
	if len(config.Forges) == 0 {
		warn("forges", "there are none, so no denial is traced to its commit", "list the GitOps repositories under forges")
	}
	if len(config.Fallback) == 0 {
		warn("fallback", "it is empty, so nobody hears of a denial that no team owns", "name the platform team's channel there")
	}
	for _, name := range slices.Sorted(maps.Keys(config.Teams)) {
		if len(config.Teams[name].Channels) == 0 {
			warn("team "+name, "it has no channels, so its news goes to fallback", "")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(config.Channels)) {
		if audience(config, name) == "" {
			warn("channel "+name, "no team has it and it is no fallback, so it will hear nothing", "")
		}
	}
	return results
}

// audience says whose news a channel gets, or is empty.
func audience(config *routing.Config, channel string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(config.Teams)) {
		if slices.Contains(config.ChannelsOf([]string{name}), channel) {
			parts = append(parts, "team "+name)
		}
	}
	if slices.Contains(config.Fallback, channel) {
		parts = append(parts, "what no team owns")
	}
	return strings.Join(parts, ", ")
}

func channel(ctx context.Context, config *routing.Config, name string, dryRun bool) Result {
	subject := "channel " + name
	if err := chat.CheckSecret(config, name); err != nil {
		return failed(subject, err)
	}
	if dryRun {
		return Result{NotChecked, subject, "its secret can be read, and no message was sent", "run without --dry-run"}
	}
	// The names of teams and channels are restricted to characters that are not markup.
	text := fmt.Sprintf("*Remit: this is a test, and there is nothing to do*\nThis is the channel `%s` of the routing file.", name)
	if whose := audience(config, name); whose != "" {
		text += " It hears of denials for: " + whose + "."
	}
	message := api.Notification{ID: strings.ToLower(rand.Text()), Time: time.Now().UTC(), Text: text, Denials: []api.Denial{}, Test: true}
	body, _ := json.Marshal(message) // Plain structs always encode.
	if err := chat.Post(ctx, config, name, message.ID, body); err != nil {
		return failed(subject, err)
	}
	return Result{Verdict: OK, Subject: subject, Text: "it took a test message"}
}
