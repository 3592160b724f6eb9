package notice

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
)

const hostile = "```\n@everyone <!channel> <https://evil.example|click> [x](https://evil.example)\n/close \x1b[2J\n````"

func saying(text string) api.Denial {
	violation := api.LocatedViolation{Violation: api.Violation{Rule: text, Message: text, Fix: text, Field: text}, Location: &api.Location{File: text}}
	return api.Denial{
		State: api.DenialOpen, Severity: api.SeverityRefused, DeniedBy: text, Object: bundles.ObjectRef{Kind: "Pod", Name: text},
		Violations: []api.LocatedViolation{violation}, Sightings: []api.Sighting{{Cluster: text, Kind: api.SightingApply, Effect: text, Unit: &api.Unit{Name: text}}},
		Attribution: api.Attribution{Cause: api.CausePullRequest, Branch: text, Commit: &api.Commit{ID: "abc", Subject: text, Pull: &api.PullRequest{Number: 1, Title: text}}},
	}
}

func TestTextFromClustersStaysText(t *testing.T) {
	denials := []api.Denial{saying(hostile)}
	comment := Site("").Comment(denials)
	outside := regexp.MustCompile("(?s)\n`````text\n.*?\n`````\n").ReplaceAllString(comment, "")
	if strings.Contains(outside, "evil") || strings.Contains(comment, "\n/close") || strings.Contains(comment, "\x1b") {
		t.Errorf("the comment lets text out:\n%s", comment)
	}
	if message := Site("").Message(denials); strings.Count(message, "```") != 2 || strings.ContainsAny(message, "<>\x1b") {
		t.Errorf("the message lets text out:\n%s", message)
	}
}

func TestManyLongDenialsFit(t *testing.T) {
	denials := slices.Repeat([]api.Denial{saying(strings.Repeat("<", 5000))}, 300)
	comment, message := Site("").Comment(denials), Site("").Message(denials)
	if len(comment) > forge.MaxComment || len(message) > maxMessageBytes {
		t.Errorf("the comment has %d bytes, and the message %d", len(comment), len(message))
	}
	if !strings.Contains(comment, "more do not fit") || !strings.Contains(message, "299 more do not fit") {
		t.Errorf("they do not say what is left out: %.100q", message)
	}
}
