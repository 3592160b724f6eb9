package bundles

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/bundles/internal/compile"
	"github.com/remit/remit/bundles/internal/engine"
	"github.com/remit/remit/internal/redact"
)

// Debug says what [Bundle.WithDebug] shows.
type Debug struct {
	// Print shows what the rules print.
	Print bool
	// Explain is the id of a rule whose input is shown, and why it fired or did not.
	Explain string
	// Write is given one text for each evaluation, from any goroutine. The values of Secrets are redacted.
	Write func(text string)
}

// WithDebug returns a bundle that gives the same verdicts and says how it came
// to them. For that it evaluates each rule a second time, so it is slow.
func (b *Bundle) WithDebug(options Debug) (*Bundle, error) {
	verbose, err := engine.NewVerbose(b.contents)
	if err != nil {
		return nil, err
	}
	debugged := b.withRules(b.rules)
	debugged.debug = &debugger{Debug: options, engine: verbose, queries: map[string]*engine.Query{}}
	for _, r := range b.rules {
		if debugged.debug.queries[r.Package], err = verbose.Prepare(r.Package, isStrict(r.Rule)); err != nil {
			return nil, err
		}
		if r.ID == options.Explain {
			debugged.debug.explained = r
		}
	}
	return debugged, nil
}

// debugger has an engine of its own, since print widens what a rule reads and must not change a verdict. Nil does nothing.
type debugger struct {
	Debug
	engine    *engine.Engine
	queries   map[string]*engine.Query
	explained *rule
}

const thePullRequest = "the pull request"

func (d *debugger) explains(r *rule) bool { return d != nil && d.Explain == r.ID }

func (d *debugger) note(r *rule, subject, reason string) {
	if d.explains(r) {
		d.Write(fmt.Sprintf("%s did not run on %s: %s", r.ID, subject, reason))
	}
}

// notJudged explains why a check does not put an object to the rule at all.
func (d *debugger) notJudged(req *request, p *plan) {
	if d == nil || d.explained == nil || req.Stage != StageCheck {
		return
	}
	r := d.explained
	switch {
	case slices.ContainsFunc(slices.Concat(p.own, p.template, p.generated), d.explains):
	case r.runsAt(StageCheck):
		d.note(r, "any "+req.Ref.kind().String(), "its kinds are "+strings.Join(r.Kinds, ", "))
	default:
		d.note(r, "any object", "it is off")
	}
}

func (d *debugger) notRun(r *rule, v *view, s setting) {
	switch {
	case !d.explains(r) || v.Stage != StageCheck:
	case s.enforcement == Off:
		d.note(r, v.String(), "the policy's settings turn it off in this namespace or cluster")
	default:
		d.note(r, v.String(), "its operations are "+strings.Join(r.Check.Operations, ", "))
	}
}

// String names the object in view.
func (v *view) String() string {
	name := v.Ref.String()
	if v.prefix != nil {
		name = "the " + v.kind + " of " + name
	}
	if v.Operation != "CREATE" {
		name = "the " + v.Operation + " of " + name
	}
	return name
}

func (d *debugger) reviewed(ctx context.Context, r *rule, v *view, s setting) {
	if d == nil {
		return
	}
	var secrets redact.Values
	secrets.AddObject(v.Object)
	secrets.AddObject(v.OldObject)
	if d.queries[r.Package].Data != nil {
		v.Inventory.engine().Each(secrets.AddObject)
	}
	object, _ := v.shownTo(r)
	shown := *v
	shown.old = redact.Object(v.old)
	call := engine.Call{Input: engine.WholeInput(v.fields(object)), Parameters: s.parameters, Inventory: v.Inventory.engine(), Budget: v.RuleBudget}
	d.show(ctx, r, v.String(), call, shown.fields(redact.Object(object)), secrets)
}

func (d *debugger) decided(ctx context.Context, r *rule, fields map[string]any, s share) {
	if d == nil {
		return
	}
	var secrets redact.Values
	changes, _ := fields["objects"].([]any)
	for _, change := range changes {
		for _, side := range []string{"before", "after"} {
			secrets.AddObject(Object(change.(map[string]any)).fields(side))
		}
	}
	d.show(ctx, r, thePullRequest, engine.Call{Input: engine.WholeInput(fields), Parameters: s.parameters, Budget: forgeBudget}, fields, secrets)
}

// show evaluates a rule again, and writes what it printed and, if it is the one to explain, how it went.
func (d *debugger) show(ctx context.Context, r *rule, subject string, call engine.Call, input map[string]any, secrets redact.Values) {
	if !d.Print && !d.explains(r) {
		return
	}
	var lines []string
	call.Query, call.NoCache = d.queries[r.Package], true
	if d.Print {
		call.Print = func(place, text string) { lines = append(lines, place+": "+text) }
	}
	explanation := d.engine.NewExplanation(secrets.Scrub)
	if d.explains(r) {
		call.Tracer = explanation
	}
	violations, err := d.engine.Eval(ctx, call)
	headline := fmt.Sprintf("%s printed, on %s:", r.ID, subject)
	if d.explains(r) {
		headline = fmt.Sprintf("%s did not fire on %s:", r.ID, subject)
		if err != nil {
			headline, lines = fmt.Sprintf("%s failed on %s:", r.ID, subject), append(lines, err.Error())
		} else if len(violations) > 0 {
			headline = fmt.Sprintf("%s fired on %s:", r.ID, subject)
		}
		input = maps.Clone(input)
		input["parameters"] = json.RawMessage(call.Parameters.JSON())
		encoded, _ := json.MarshalIndent(input, "", "  ") // It has just been evaluated as JSON.
		lines = append(append(lines, explanation.Lines(r.Conftest)...), "input: "+string(encoded))
	}
	if len(lines) > 0 {
		d.Write(secrets.Scrub(headline + "\n  " + strings.ReplaceAll(compile.AsWritten(strings.Join(lines, "\n")), "\n", "\n  ")))
	}
}
