package compile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/bundles/internal/config"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
)

// applyConfig gives each rule its settings from remit.yaml, and returns the exemptions.
func (b *build) applyConfig() []spec.Exemption {
	keys := map[*rule]string{}
	for _, key := range slices.Sorted(maps.Keys(b.config.Rules)) {
		r := b.lookUp(key, "rules", key)
		if r != nil && keys[r] != "" {
			b.add(b.config.Problem(config.Fault{Path: []string{"rules", key}, Message: fmt.Sprintf("%s and %s are the same rule", keys[r], key), Hint: "merge the two entries"}))
		} else if r != nil {
			keys[r] = key
		}
	}
	for _, r := range b.rules {
		b.configure(r, keys[r])
	}
	for i, gate := range b.config.EmptyGates {
		// Left in place, the entry would let the loss of these rules pass too.
		if slices.ContainsFunc(b.rules, func(r *rule) bool { return r.gate == gate }) {
			b.add(b.config.Problem(config.Fault{
				Path: []string{"emptyGates", strconv.Itoa(i)}, Message: fmt.Sprintf("the %s gate is listed as empty, and has rules", gate), Hint: "take it out of emptyGates",
			}))
		}
	}
	var exemptions []spec.Exemption
	for i, e := range b.config.Exemptions {
		if e.Rule == "" {
			continue
		}
		if r := b.lookUp(e.Rule, "exemptions", strconv.Itoa(i), "rule"); r != nil {
			expires, _ := e.Expiry() // Parsing the file has reported any error.
			exemptions = append(exemptions, spec.Exemption{Rule: r.ID, Objects: e.Objects, Reason: strings.TrimSpace(e.Reason), Expires: expires, Selector: e.Selector})
		}
	}
	return exemptions
}

func (b *build) find(id string) *rule {
	for _, r := range b.rules {
		if r.ID == id || r.Template != "" && r.Template+"/"+r.ID == id {
			return r
		}
	}
	return nil
}

// lookUp finds the rule that remit.yaml names at a path, or reports that there is none.
func (b *build) lookUp(id string, at ...string) *rule {
	if r := b.find(id); r != nil || b.mayBeUnread(id) {
		return r
	}
	var ids, namesakes []string
	for _, r := range b.rules {
		ids = append(ids, r.ID)
		if strings.HasSuffix(r.ID, "/"+id) {
			namesakes = append(namesakes, r.ID)
		}
	}
	fault := config.Fault{Path: at, Message: fmt.Sprintf("unknown rule %q", id), Hint: diag.Choices(id, ids)}
	if len(namesakes) > 0 {
		fault.Message, fault.Hint = fmt.Sprintf("several Constraints are called %q", id), "write "+strings.Join(namesakes, " or ")
	}
	b.add(b.config.Problem(fault))
	return nil
}

// mayBeUnread reports whether an id stands in a Rego file that could not be parsed, or is a Constraint without a usable template.
func (b *build) mayBeUnread(id string) bool {
	if b.brokenConftest {
		return true
	}
	if slices.ContainsFunc(b.gatekeeper.Unread, func(name string) bool { return name == id || strings.HasSuffix(name, "/"+id) }) {
		return true
	}
	for name, text := range b.files {
		if isRego(name) && b.modules[name] == nil && strings.Contains(string(text), "id: "+id+"\n") {
			return true
		}
	}
	return false
}

// configure applies the entry of remit.yaml under key, which is empty if there is none.
func (b *build) configure(r *rule, key string) {
	settings := b.config.Rules[key]
	at := []string{"rules", key}
	if settings.Enforcement != "" {
		r.setEnforcement(string(settings.Enforcement))
	}
	r.Scope, r.Fix = settings.Scope, cmp.Or(strings.TrimSpace(settings.Fix), r.Fix)
	r.AllowExisting = *cmp.Or(settings.AllowExisting, &r.AllowExisting)
	if settings.ExpandWorkloads != nil && r.Template == "" {
		b.add(b.config.Problem(config.Fault{Path: append(at, "expandWorkloads"), Message: "expandWorkloads is for Gatekeeper Constraints", Hint: "remove it: a Pod rule always judges pod templates, and a conftest rule never does"}))
	} else if settings.ExpandWorkloads != nil {
		r.expandWorkloads(*settings.ExpandWorkloads)
	}
	r.Defaults = merged(r.Defaults, nil)
	r.Parameters = r.Defaults
	// A Constraint's own parameters are valid already, and a rule that is off needs none.
	if len(settings.Parameters) > 0 || r.Template == "" && r.Enforcement != spec.Off {
		var faults []config.Fault
		r.Parameters, faults = r.validate(merged(r.Defaults, settings.Parameters))
		for _, f := range faults {
			p := b.config.Problem(f.Under("rules", key, "parameters"))
			if len(settings.Parameters) == 0 {
				p.Position = r.position
			}
			b.add(p)
		}
	}
	for i, o := range settings.Overrides {
		r.Overrides = append(r.Overrides, b.override(r, o, "rules", key, "overrides", strconv.Itoa(i), "parameters"))
	}
}

func (b *build) override(r *rule, o config.Override, at ...string) spec.Override {
	all, faults := r.validate(merged(r.Parameters, o.Parameters))
	for _, f := range faults {
		if len(f.Path) == 0 || o.Parameters[f.Path[0]] != nil {
			b.add(b.config.Problem(f.Under(at...)))
		}
	}
	own := spec.Parameters{}
	for name := range o.Parameters {
		own[name] = all[name]
	}
	return spec.Override{Selector: o.Selector, Enforcement: string(o.Enforcement), Parameters: own}
}

// merged lays some parameters over others, key by key. It never returns nil.
func merged(under, over spec.Parameters) spec.Parameters {
	all := spec.Parameters{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

// checkRecords makes sure that a forge rule stands behind every record that a cluster rule trusts.
func (b *build) checkRecords() {
	for _, r := range b.rules {
		for n, record := range r.Records {
			if message, hint := b.recordFault(r, record); message != "" {
				p := r.locateRecord(n, config.Fault{Path: []string{"guardedBy"}, Message: message, Hint: hint})
				p.Check, p.Rule = diag.CheckSelfAssertedIdentity, r.ID
				b.add(p)
			}
		}
	}
}

func (b *build) recordFault(r *rule, record spec.Record) (message, hint string) {
	guard := b.find(record.GuardedBy)
	switch {
	case r.gate != spec.Cluster:
		return "only a cluster rule can declare a record", "a forge rule reads input.pr.approvals instead"
	case record.Key == "" || record.GuardedBy == "":
		return "a record needs a key and the forge rule that guards it", "write {key: example.com/approved-by, guardedBy: FORGE-RULE-ID}"
	case guard == nil || guard.gate != spec.Forge:
		var ids []string
		for _, other := range b.rules {
			if other.gate == spec.Forge {
				ids = append(ids, other.ID)
			}
		}
		return fmt.Sprintf("the record %s is guarded by %q, which is no forge rule", record.Key, record.GuardedBy), "name the forge rule that says who may set it; " + diag.Choices(record.GuardedBy, ids)
	case !deniesWherever(guard, r):
		return fmt.Sprintf("the record %s is guarded by %s, which does not deny everywhere that %s applies", record.Key, guard.ID, r.ID),
			fmt.Sprintf("in remit.yaml, set %s to deny, with no weaker override, and no scope or the same scope as %s", guard.ID, r.ID)
	}
	return "", ""
}

func deniesWherever(guard, guarded *rule) bool {
	weakened := slices.ContainsFunc(guard.Overrides, func(o spec.Override) bool { return o.Enforcement != "" && o.Enforcement != spec.Deny })
	g, s := guard.Scope, guarded.Scope
	sameScope := slices.Equal(g.Clusters, s.Clusters) && maps.Equal(g.ClusterLabels, s.ClusterLabels) &&
		slices.Equal(g.Namespaces, s.Namespaces) && slices.Equal(g.ExcludedNamespaces, s.ExcludedNamespaces)
	return guard.Enforcement == spec.Deny && !weakened && (g.IsZero() || sameScope)
}
