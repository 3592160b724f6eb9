package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/diag"
)

// DenialsPath lists denials, and DenialsPath/ID gives one.
const DenialsPath = "/api/v1/denials"

// DenialList answers [DenialsPath], newest first.
type DenialList struct {
	Denials []Denial `json:"denials"`
	// Total counts all that the filter matches, on every page.
	Total int `json:"total"`
}

// NoTeam, as a filter's Team, selects the denials that no team owns.
const NoTeam = "-"

// NoTeamName is how people are shown [NoTeam]. No team can have this name, so a filter takes it too.
const NoTeamName = "No team"

// Causes lists every [Cause].
var Causes = []Cause{CausePullRequest, CauseDirectPush, CausePolicy, CauseBypass, CauseUnknown, CausePending}

// DenialFilter selects denials. An empty field selects all, and capitals make no difference.
// The query parameters are the fields' names in lower case.
type DenialFilter struct {
	// Search holds a denial's or a refusal's id, or words that must all be found: a part of
	// the object's name, a rule, a commit or a pull request's number.
	Search    string
	State     DenialState
	Severity  Severity
	Cause     Cause
	Team      string
	Cluster   string
	Rule      string // With Cluster, a rule that this cluster reported.
	Namespace string
	Author    string    // The login that opened the pull request, or pushed the commit.
	Since     time.Time // Opened at or after. RFC 3339 in a query.
	Offset    int
}

func (f *DenialFilter) texts() map[string]*string {
	return map[string]*string{
		"state": (*string)(&f.State), "severity": (*string)(&f.Severity), "cause": (*string)(&f.Cause),
		"team": &f.Team, "cluster": &f.Cluster, "rule": &f.Rule, "namespace": &f.Namespace, "author": &f.Author,
		"search": &f.Search,
	}
}

// Query gives the filter as query parameters.
func (f DenialFilter) Query() url.Values {
	query := url.Values{}
	for name, value := range f.texts() {
		if *value != "" {
			query.Set(name, *value)
		}
	}
	if !f.Since.IsZero() {
		query.Set("since", f.Since.Format(time.RFC3339))
	}
	if f.Offset > 0 {
		query.Set("offset", strconv.Itoa(f.Offset))
	}
	return query
}

// ParseDenialFilter undoes [DenialFilter.Query]. It ignores other parameters.
func ParseDenialFilter(query url.Values) (f DenialFilter, err error) {
	for name, value := range f.texts() {
		if *value = strings.TrimSpace(query.Get(name)); name == "state" || name == "severity" || name == "cause" {
			*value = strings.ToLower(*value)
		}
	}
	if strings.EqualFold(f.Team, NoTeamName) {
		f.Team = NoTeam
	}
	if text := query.Get("since"); text != "" {
		if f.Since, err = time.Parse(time.RFC3339, text); err != nil {
			return f, diag.WithHint(fmt.Errorf("since is %q, which is not a time", text), "write it as 2030-06-30T12:00:00Z")
		}
	}
	if text := query.Get("offset"); text != "" {
		if f.Offset, err = strconv.Atoi(text); err != nil || f.Offset < 0 {
			return f, fmt.Errorf("offset is %q, which is not a count", text)
		}
	}
	if err := oneOf("state", f.State, DenialOpen, DenialResolved); err != nil {
		return f, err
	}
	if err := oneOf("severity", f.Severity, SeverityRefused, SeverityWarning); err != nil {
		return f, err
	}
	return f, oneOf("cause", f.Cause, Causes...)
}

func oneOf[T ~string](name string, value T, known ...T) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	words := distinct(known, func(word T) string { return string(word) })
	return diag.WithHint(fmt.Errorf("%q is not a %s", value, name), diag.Choices(string(value), words))
}

// TeamDenials counts one team's open denials.
type TeamDenials struct {
	Team     string `json:"team"` // [NoTeam] for those that no team owns.
	Refused  int    `json:"refused"`
	Warnings int    `json:"warnings"`
}

// Denials returns up to limit denials that match the filter.
func (c *Client) Denials(ctx context.Context, filter DenialFilter, limit int) (DenialList, error) {
	var list DenialList
	query := filter.Query()
	query.Set("limit", strconv.Itoa(limit))
	err := c.Do(ctx, http.MethodGet, DenialsPath+"?"+query.Encode(), nil, &list)
	return list, err
}

// Denial returns one denial with its timeline. The id is its own, or the one in the text of a refusal.
func (c *Client) Denial(ctx context.Context, id string) (Denial, error) {
	var denial Denial
	err := c.Do(ctx, http.MethodGet, DenialsPath+"/"+url.PathEscape(id), nil, &denial)
	return denial, err
}
