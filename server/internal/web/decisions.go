package web

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/server/internal/gate"
	"github.com/remit/remit/server/internal/httpapi"
)

type decisionsView struct {
	Gates     []gate.Standing
	Decisions []gate.Summary
}

func (p *Pages) decisions(c echo.Context) (_ page, err error) {
	var view decisionsView
	if p.Gate != nil {
		if view.Gates, err = p.Gate.Standings(c.Request().Context()); err != nil {
			return page{}, err
		}
	}
	view.Decisions, err = gate.Summaries(c.Request().Context(), p.db, "", httpapi.DefaultLimit)
	return page{Title: "Decisions", Tab: "decisions", template: "decisions", Decisions: view}, err
}

type decisionView struct {
	gate.Page
	// Found has the rules that found something, and Silent the rest.
	Found, Silent []gate.RuleResult
	People        []person
	Diff          []diffLine
}

// person is somebody behind a change, and what became of their part in it.
type person struct {
	Login, Teams, Part, Dropped string
	// Outside names the teams whose approval is missing, and that this approver was found not to be in.
	Outside []string
}

func (p *Pages) decision(c echo.Context) (page, error) {
	serial, _ := strconv.ParseInt(c.QueryParam("decision"), 10, 64) // Without one, the newest is shown.
	found, err := gate.ReadPage(c.Request().Context(), p.db, c.Param("thread"), serial)
	view := decisionView{Page: found}
	for _, rule := range found.Rules {
		if len(rule.Findings) > 0 {
			view.Found = append(view.Found, rule)
		} else {
			view.Silent = append(view.Silent, rule)
		}
	}
	if found.Outcome != nil {
		view.People = peopleOf(found.Outcome, found.Approvers)
	}
	if found.Outcome != nil && found.Outcome.Diff != nil && len(found.Outcome.Diff.Clusters) > 0 {
		var text strings.Builder
		found.Outcome.Diff.WriteText(&text, true)
		view.Diff = coloured(strings.Split(strings.TrimSpace(text.String()), "\n"))
	}
	return page{Title: subjectName(found.Subject) + " of " + found.Repository, Tab: "decisions", template: "decision", Decision: view}, err
}

func peopleOf(o *pr.Outcome, missing []gate.Approvers) (people []person) {
	add := func(login, part, dropped string) {
		teams := slices.DeleteFunc(slices.Sorted(maps.Keys(o.People.Teams)), func(team string) bool { return !slices.Contains(o.People.Teams[team], login) })
		if login != "" {
			people = append(people, person{Login: login, Teams: strings.Join(teams, ", "), Part: part, Dropped: dropped})
		}
	}
	add(o.People.Author, "author", "")
	for _, login := range o.People.Pushers {
		if login != o.People.Author {
			add(login, "pushed", "")
		}
	}
	for _, approval := range o.Reviews {
		add(approval.By.String(), "approved", approval.Dropped)
	}
	for i, p := range people {
		for _, team := range missing {
			members, lookedUp := o.People.Teams[team.Name]
			if p.Part == "approved" && p.Dropped == "" && lookedUp && !slices.Contains(members, p.Login) {
				people[i].Outside = append(people[i].Outside, team.Name)
			}
		}
	}
	return people
}

// grounds returns what a verdict says beyond the result, which a badge beside it shows.
func grounds(verdict string) string {
	for _, result := range []string{"Refused", "Passed", "Could not decide"} {
		if rest, found := strings.CutPrefix(verdict, result); found {
			return strings.Trim(rest, ":,. ")
		}
	}
	return verdict
}

func subjectName(s pr.Subject) string {
	switch {
	case s.Landed && s.Number == 0:
		return "Push " + forge.Short(s.Head)
	case s.Landed:
		return fmt.Sprintf("Merge of #%d", s.Number)
	case s.Queued:
		return fmt.Sprintf("Queue entry for #%d", s.Number)
	}
	return fmt.Sprintf("Pull request #%d", s.Number)
}

func stateName(state forge.State) string {
	return map[forge.State]string{forge.Success: "passed", forge.Failure: "refused", forge.Error: "undecided"}[state]
}
