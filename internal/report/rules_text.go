package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
)

var gateQuestions = map[bundles.Gate]string{
	bundles.GateCluster: "Cluster gate: what may exist, whoever asks. Checked before merge, at admission and by audit.",
	bundles.GateForge:   "Forge gate: who may change what. Checked on the pull request; the cluster cannot see the author.",
}

func (s Statement) writeText(w io.Writer) {
	var sections []string
	for _, info := range s.Bundles {
		sections = append(sections, gateQuestions[info.Gate]+release(info))
		before := len(sections)
		for _, rule := range s.Rules {
			if rule.Gate == info.Gate {
				sections = append(sections, rule.text())
			}
		}
		if len(sections) == before {
			sections = append(sections, "No rules.")
		}
	}
	if len(s.AcceptedKeys) > 0 {
		section := "Accepted by remit.yaml, so whoever writes an object can opt out with it:"
		for _, accepted := range s.AcceptedKeys {
			section += "\n  " + OneLine(accepted.Key+" ("+strings.TrimSpace(accepted.Reason)+")")
		}
		sections = append(sections, section)
	}
	if len(s.Excluded) > 0 {
		section := "Excluded by remit.yaml, so not enforced:"
		for _, file := range s.Excluded {
			section += "\n  " + OneLine(file)
		}
		sections = append(sections, section)
	}
	fmt.Fprintln(w, strings.Join(sections, "\n\n"))
}

// release names a signed bundle, on a line of its own.
func release(info bundles.Info) string {
	if info.KeyID == "" {
		return ""
	}
	text := fmt.Sprintf("Channel %s, sequence %d", info.Channel, info.Sequence)
	if info.Commit != "" {
		text += fmt.Sprintf(", commit %.12s", info.Commit)
	}
	return "\n" + OneLine(text) + "."
}

func (r StatedRule) text() string { return Block(OneLine(r.ID+": "+r.Title), r.Details()) }

// Details lists how the rule is set.
func (r StatedRule) Details() []Detail {
	all := []Detail{
		{"gate", string(r.Gate)},
		{"enforcement", string(r.Enforcement)},
		{"template", r.Template},
		{"kinds", r.kinds()},
		{"admission", r.admission()},
		{"existing", r.existing()},
		{"parameters", pairs(r.Parameters)},
		{"scope", selection(r.Scope)},
		{"config", r.excludedByConfig()},
	}
	for _, o := range r.Overrides {
		all = append(all, Detail{"override", cmp.Or(selection(o.Selector), "everywhere") + ": " + joinSet(", ", o.Enforcement, pairs(o.Parameters))})
	}
	for _, e := range r.Exemptions {
		all = append(all, Detail{"exemption", e.text()})
	}
	for _, record := range r.Records {
		all = append(all, Detail{"record", fmt.Sprintf("trusts %s, which the forge rule %s guards in git; %s", record.Key, record.GuardedBy, record.Note)})
	}
	return details(append(all, Detail{"fix", r.Fix})...)
}

func (r StatedRule) kinds() string {
	text := strings.Join(r.Kinds, ", ")
	if slices.Contains(r.Admission.Kinds, "apps/Deployment") && !slices.ContainsFunc(r.Kinds, func(k string) bool { return strings.HasSuffix(k, "Deployment") }) {
		text += ", and the pod template of every workload"
	}
	return text
}

func (r StatedRule) excludedByConfig() string {
	admission, audit := selection(bundles.Selector{ExcludedNamespaces: r.ExcludedAtAdmission}), selection(bundles.Selector{ExcludedNamespaces: r.ExcludedFromAudit})
	if admission == audit {
		return admission
	}
	return "checks and admission: " + cmp.Or(admission, "everywhere") + "; audit: " + cmp.Or(audit, "everywhere")
}

func (r StatedRule) existing() string {
	if len(r.Admission.Kinds) == 0 || r.Admission.AllowExisting {
		return ""
	}
	return "a violation that the stored object already has is refused too"
}

// admission is empty for a rule that admission applies as every other stage does.
func (r StatedRule) admission() string {
	a := r.Admission
	if r.Gate != bundles.GateCluster || r.Enforcement == bundles.Off {
		return ""
	}
	if len(a.Kinds) == 0 {
		return "not enforced"
	}
	if slices.Equal(a.Operations, []string{"CREATE", "UPDATE"}) && !a.WarnInOlderNamespaces {
		return ""
	}
	text := strings.Join(a.Operations, ", ") + " of " + strings.Join(a.Kinds, ", ")
	if a.WarnInOlderNamespaces {
		text += "; only warns in namespaces older than the rule"
	}
	return text
}

func (e StatedExemption) text() string {
	var objects []string
	for _, o := range e.Objects {
		objects = append(objects, bundles.ObjectRef{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}.String())
	}
	when := "until "
	if e.Expired {
		when = "expired "
	}
	return joinSet("; ", strings.Join(objects, ", "), selection(e.Selector), when+instant(e.Expires)) + " (" + e.Reason + ")"
}

func selection(s bundles.Selector) string {
	labelled := func(label, list string) string {
		if list == "" {
			return ""
		}
		return label + " " + list
	}
	return joinSet("; ",
		labelled("clusters", strings.Join(s.Clusters, ", ")),
		labelled("clusters labelled", pairs(s.ClusterLabels)),
		labelled("namespaces", strings.Join(s.Namespaces, ", ")),
		labelled("not namespaces", strings.Join(s.ExcludedNamespaces, ", ")))
}

// pairs gives key=value for each entry, with JSON for a value that is no string.
func pairs[V any](values map[string]V) string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		text, isString := any(values[key]).(string)
		if !isString {
			encoded, _ := json.Marshal(values[key]) // It was decoded from JSON.
			text = string(encoded)
		}
		list = append(list, key+"="+text)
	}
	return strings.Join(list, ", ")
}

// joinSet joins the parts that are not empty.
func joinSet(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
