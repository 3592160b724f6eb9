package bundles

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/remit/remit/bundles/internal/archive"
	"github.com/remit/remit/bundles/internal/compile"
	"github.com/remit/remit/bundles/internal/engine"
	"github.com/remit/remit/bundles/internal/lint"
	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
)

// Bundle is one gate's rules, compiled. It never changes, and is safe for concurrent use.
type Bundle struct {
	contents archive.Contents
	info     Info
	settings *spec.Settings
	engine   *engine.Engine
	rules    []*rule
	// plans holds, for the stages and kinds met lately, the rules that judge each. planCount is about how many it holds.
	plans     sync.Map
	planCount atomic.Int64
	tracer    topdown.QueryTracer
	debug     *debugger
	// overruns is set by [Bundle.ForOneBatch].
	overruns *overruns
}

// load compiles contents that were just built, or whose signature has been verified.
func load(c archive.Contents, info Info) (*Bundle, error) { return loadWith(c, info, engine.New) }

func loadWith(c archive.Contents, info Info, newEngine func(archive.Contents) (*engine.Engine, error)) (*Bundle, error) {
	var s spec.Spec
	if err := engine.Decode(c.Files[spec.File(c.Gate)], &s); err != nil {
		return nil, diag.WithHint(fmt.Errorf("the bundle's %s cannot be read: %w", spec.File(c.Gate), err), "build it with remit build")
	}
	e, err := newEngine(c)
	if err != nil {
		return nil, fmt.Errorf("the bundle does not compile: %w", err)
	}
	b := &Bundle{contents: c, info: info, settings: &s.Settings, engine: e}
	for i := range s.Rules {
		r, err := b.newRule(&s.Rules[i])
		if err != nil {
			return nil, fmt.Errorf("the bundle's rule %s cannot run: %w", s.Rules[i].ID, err)
		}
		r.expand(s.Expansions)
		b.rules = append(b.rules, r)
	}
	return b, nil
}

// DisablePlanExecutor makes every bundle in this process evaluate its rules with
// OPA's interpreter alone, from now on. Otherwise a busy bundle runs them from
// OPA's plan, with Remit's own executor. It changes speed, never a verdict.
func DisablePlanExecutor() { engine.PlansDisabled.Store(true) }

// Info says what the bundle is.
func (b *Bundle) Info() Info { return b.info }

// Settings returns what remit.yaml says beyond single rules. The caller must not change it.
func (b *Bundle) Settings() Settings { return *b.settings }

// Rules describes the bundle's rules, sorted by id. Those that are off are included.
func (b *Bundle) Rules() []Rule {
	rules := make([]Rule, len(b.rules))
	for i, r := range b.rules {
		rules[i] = r.describe(b.info.Gate)
	}
	return rules
}

// Sources returns the text of the bundle's Rego modules, by their names in the archive.
func (b *Bundle) Sources() map[string]string {
	sources := map[string]string{}
	for name, text := range b.contents.Files {
		if strings.HasSuffix(name, ".rego") {
			sources[name] = string(text)
		}
	}
	return sources
}

// Lint runs the identity lint on the Rego that the bundle holds, whoever built it.
func (b *Bundle) Lint() []Problem {
	compiler, err := engine.Compile(b.contents, ast.CapabilitiesForThisVersion())
	if err != nil {
		return []Problem{compileProblem(err)}
	}
	var subjects []lint.Subject
	for _, r := range b.rules {
		s, err := compile.Subject(b.contents.Gate, r.Rule)
		if err != nil {
			return []Problem{compileProblem(err)}
		}
		subjects = append(subjects, s)
	}
	return diag.Sort(lint.Check(readset.New(compiler), subjects, lint.Options{IdentityKeys: b.settings.IdentityKeys, AcceptedKeys: b.settings.AcceptedKeys}))
}

func compileProblem(err error) Problem {
	return Problem{Position: diag.Position{File: "."}, Check: diag.CheckCompile, Level: diag.Error, Message: err.Error()}
}

// Isolate returns a bundle in which one rule stands alone as its author wrote
// it: denying, everywhere, with its default parameters and no exemption. It is
// for testing that rule. With an unknown id the bundle is empty.
func (b *Bundle) Isolate(id string) *Bundle {
	alone := b.withRules(nil)
	alone.settings = &spec.Settings{Workloads: b.settings.Workloads}
	if i := slices.IndexFunc(b.rules, func(r *rule) bool { return r.ID == id }); i >= 0 {
		alone.rules = []*rule{b.rules[i].asWritten()}
	}
	return alone
}

// withRules returns a bundle that is like b, and has other rules of the same Rego.
func (b *Bundle) withRules(rules []*rule) *Bundle {
	return &Bundle{contents: b.contents, info: b.info, settings: b.settings, engine: b.engine, tracer: b.tracer, debug: b.debug, overruns: b.overruns, rules: rules}
}
