package compile

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/config"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/yamldoc"
)

// custom is the custom section of a rule's METADATA.
type custom struct {
	ID         string         `json:"id"`
	Kinds      []string       `json:"kinds"`
	Fix        string         `json:"fix"`
	Parameters map[string]any `json:"parameters"`
	Records    []spec.Record  `json:"records"`
	Admission  struct {
		Kinds           []string `json:"kinds"`
		Operations      []string `json:"operations"`
		AllowExisting   *bool    `json:"allowExisting"`
		OlderNamespaces string   `json:"olderNamespaces"`
	} `json:"admission"`
	Audit struct {
		Grace string `json:"grace"`
	} `json:"audit"`
	// ManifestsOnly keeps a rule about how a manifest is written out of admission and audit.
	ManifestsOnly bool `json:"manifestsOnly"`
}

var (
	customKeys        = []string{"id", "kinds", "fix", "parameters", "records", "admission", "audit", "manifestsOnly"}
	ruleID            = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	allOperations     = []string{"CREATE", "UPDATE", "DELETE", "CONNECT"}
	defaultOperations = allOperations[:2]
)

// findRules makes a rule of every package directly under remit.cluster and remit.forge, and of every Constraint.
func (b *build) findRules() {
	packages := map[string][]*module{}
	for _, m := range b.sortedModules() {
		if m.test || m.conftest || m.origin != nil || m.pkg().HasPrefix(libRoot) {
			continue
		}
		if len(m.pkg()) == len(remitRoot)+2 {
			packages[m.pkg().String()] = append(packages[m.pkg().String()], m)
		} else if r := violationRule(m); r != nil {
			b.refuse(positionOf(r.Location), diag.CheckMetadata, "move it to a package of the form remit.GATE.NAME", "this violation rule would never run: %v is nested too deep", m.parsed.Package)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(packages)) {
		if _, unparsed := b.broken[name]; !unparsed {
			b.addRule(packages[name])
		}
	}
	b.addConstraints()
}

func violationRule(m *module) *ast.Rule {
	for _, r := range m.parsed.Rules {
		if r.Head.Ref()[0].Equal(ast.VarTerm("violation")) {
			return r
		}
	}
	return nil
}

func (b *build) addRule(modules []*module) {
	first := modules[0]
	gate, _, _ := strings.Cut(first.name, "/")
	r := &rule{gate: gate, pkg: first.pkg(), position: positionOf(first.parsed.Package.Location)}
	r.Rule = spec.Rule{File: first.name, Package: r.pkg.String(), Enforcement: spec.Deny}
	r.validate = func(p spec.Parameters) (spec.Parameters, []config.Fault) { return p, nil }
	b.rules = append(b.rules, r)
	b.checkViolation(r, modules)

	var block *metadata
	for _, m := range modules {
		for _, a := range m.parsed.Annotations {
			if a.Scope == "package" && block == nil { // The compiler refuses a second.
				block = &metadata{a, m}
			}
		}
	}
	if block == nil {
		b.refuse(r.position, diag.CheckMetadata, "put a # METADATA comment directly above it, with title and custom: {id, kinds, fix}", "%v has no METADATA", first.parsed.Package)
		return
	}
	r.File, r.position = block.module.name, block.locate("id")
	r.locateRecord = func(n int, f config.Fault) diag.Problem { return block.problem(f.Under("records", strconv.Itoa(n))) }
	for _, f := range r.readMetadata(block.Annotations) {
		b.add(block.problem(f))
	}
	b.warnOfTypos(r, block)
}

func (b *build) checkViolation(r *rule, modules []*module) {
	const hint = `write violation contains {"msg": "what is wrong"} if { … }`
	for _, m := range modules {
		if found := violationRule(m); found != nil {
			if found.Head.RuleKind() != ast.MultiValue || len(found.Head.Ref()) > 1 {
				b.refuse(positionOf(found.Location), diag.CheckCompile, hint, "violation must be a set")
			}
			return
		}
	}
	b.refuse(r.position, diag.CheckCompile, hint+"; helpers belong under lib/", "%v defines no violation, so it would never refuse anything", modules[0].parsed.Package)
}

func (r *rule) readMetadata(a *ast.Annotations) []config.Fault {
	// Other tools keep keys of their own in custom.
	ours := maps.Clone(a.Custom)
	maps.DeleteFunc(ours, func(key string, _ any) bool { return !slices.Contains(customKeys, key) })
	var c custom
	faults := yamldoc.Decode(ours, &c)
	r.Title, r.Description = strings.TrimSpace(a.Title), strings.TrimSpace(a.Description)
	r.ID, r.Fix, r.Records, r.Kinds = c.ID, strings.TrimSpace(c.Fix), c.Records, c.Kinds
	need := func(missing bool, key, example string) {
		if missing && !slices.ContainsFunc(faults, func(f config.Fault) bool { return slices.Contains(f.Path, strings.TrimPrefix(key, "custom.")) }) {
			faults = append(faults, config.Fault{Message: "METADATA has no " + key, Hint: "add " + example})
		}
	}
	need(r.Title == "", "title", "title: with what the rule ensures")
	need(r.ID == "", "custom.id", "id: with a short name such as no-host-network")
	need(r.Fix == "", "custom.fix", "fix: with what the person who was refused should do")
	need(len(c.Kinds) == 0 && r.gate == spec.Cluster, "custom.kinds", "kinds: [Pod], or the kinds that the rule judges")
	if r.ID != "" && !ruleID.MatchString(r.ID) {
		faults = append(faults, config.Fault{Path: []string{"id"}, Message: fmt.Sprintf("%q cannot be an id", r.ID), Hint: "use up to 63 letters, digits and hyphens"})
	}
	if c.Parameters != nil {
		faults = append(faults, r.setSchema(c.Parameters)...)
	}
	if r.gate == spec.Cluster {
		faults = append(faults, r.setStages(&c)...)
	}
	return faults
}

func (r *rule) setStages(c *custom) []config.Fault {
	kinds, faults := parseKinds(c.Kinds, "kinds")
	operations := defaultOperations
	if len(c.Admission.Operations) > 0 {
		operations = c.Admission.Operations
	}
	for _, op := range operations {
		if !slices.Contains(allOperations, op) {
			faults = append(faults, config.Fault{Path: []string{"admission", "operations"}, Message: fmt.Sprintf("%q is not an operation", op), Hint: diag.Choices(op, allOperations)})
		}
	}
	r.Check = spec.Stage{Kinds: kinds, Workloads: slices.Contains(kinds, spec.Pod), Operations: operations}
	r.Admission = r.Check
	if len(c.Admission.Kinds) > 0 {
		kinds, more := parseKinds(c.Admission.Kinds, "admission", "kinds")
		faults = append(faults, more...)
		r.Admission = spec.Stage{Kinds: kinds, Operations: operations}
		r.Check.Operations = defaultOperations
	}
	r.Audit = r.Check
	if c.ManifestsOnly {
		nothing := spec.Stage{Kinds: []spec.Kind{}, Operations: operations}
		r.Admission, r.Audit = nothing, nothing
	}
	r.AllowExisting = c.Admission.AllowExisting == nil || *c.Admission.AllowExisting
	r.WarnInOlderNamespaces = c.Admission.OlderNamespaces == spec.Warn
	if older := cmp.Or(c.Admission.OlderNamespaces, spec.Deny); older != spec.Warn && older != spec.Deny {
		faults = append(faults, config.Fault{Path: []string{"admission", "olderNamespaces"}, Message: fmt.Sprintf("olderNamespaces is %q", older), Hint: "use warn or deny"})
	}
	grace, err := time.ParseDuration(cmp.Or(c.Audit.Grace, "0"))
	if err != nil || grace < 0 {
		faults = append(faults, config.Fault{Path: []string{"audit", "grace"}, Message: fmt.Sprintf("%q is not a duration", c.Audit.Grace), Hint: "write it like 10m or 2h"})
	}
	r.AuditGraceSeconds = int64(grace.Seconds())
	return faults
}

func parseKinds(texts []string, at ...string) (kinds []spec.Kind, faults []config.Fault) {
	for _, text := range texts {
		kind, err := spec.ParseKind(text)
		if err != nil {
			faults = append(faults, config.Fault{Path: at, Message: err.Error(), Hint: "write Kind or group/Kind, with no version: Pod, apps/Deployment"})
			continue
		}
		if home, misplaced := kind.Misplaced(); misplaced {
			faults = append(faults, config.Fault{Path: at, Message: fmt.Sprintf("there is no %s, so no object would be judged as one", text), Hint: "write " + home})
		}
		kinds = append(kinds, kind)
	}
	return kinds, faults
}

var commonKinds = slices.Concat(spec.CoreKinds, []string{
	"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "CronJob", "Job", "Ingress", "NetworkPolicy", "Role", "RoleBinding",
	"ClusterRole", "ClusterRoleBinding", "StorageClass", "HorizontalPodAutoscaler", "PodDisruptionBudget",
})

// warnOfTypos points out what is allowed, yet so close to a known word that it is likely a slip.
func (b *build) warnOfTypos(r *rule, block *metadata) {
	for key := range block.Custom {
		if meant := diag.Suggest(key, customKeys); meant != "" && meant != key && len(key) > 3 {
			b.warn(block.locate(key), diag.CheckMetadata, "did you mean "+meant+"?", "custom.%s means nothing to Remit", key)
		}
	}
	for _, kind := range r.Check.Kinds {
		if meant := diag.Suggest(kind.Kind, commonKinds); kind.Group == "*" && meant != "" && meant != kind.Kind && len(kind.Kind) > 3 {
			b.warn(block.locate("kinds"), diag.CheckMetadata, "did you mean "+meant+"? If not, write it with its group", "%s is not a built-in kind", kind.Kind)
		}
	}
}

// metadata is a METADATA comment and the module that it heads.
type metadata struct {
	*ast.Annotations
	module *module
}

// locate finds the line of a key under custom, or of its nearest parent.
func (m *metadata) locate(path ...string) diag.Position {
	at := diag.Position{File: m.module.name, Line: m.Location.Row, Column: 1}
	lines := strings.Split(m.module.text, "\n")[:m.module.parsed.Package.Location.Row]
	for _, key := range path {
		pattern := regexp.MustCompile(`[\s{,]` + regexp.QuoteMeta(key) + `:`)
		for i := at.Line - 1; i < len(lines); i++ {
			if found := pattern.FindStringIndex(lines[i]); found != nil {
				at.Line, at.Column = i+1, found[0]+2
				break
			}
		}
	}
	return at
}

func (m *metadata) problem(f config.Fault) diag.Problem {
	return diag.Problem{Position: m.locate(f.Path...), Check: diag.CheckMetadata, Level: diag.Error, Message: f.Message, Hint: f.Hint}
}

func (b *build) checkIDs() {
	first := map[string]*rule{}
	for _, r := range b.rules {
		if other := first[r.ID]; other != nil && r.ID != "" {
			b.refuse(r.position, diag.CheckMetadata, "give each rule an id of its own", "the id %s is also used at %s", r.ID, other.position)
			continue
		}
		first[r.ID] = r
	}
}
