package denial

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/report"
)

var (
	breaksRule = regexp.MustCompile(`^(\S+) (\S+) breaks rule (\S+)$`)
	ruleFailed = regexp.MustCompile(`^rule (\S+) could not judge (\S+) (\S+)$`)
	detail     = regexp.MustCompile(`^  ([a-z]+): +(.*)$`)
)

// readOwn undoes [Message]. The replica that reads a status is not always the one that denied.
func readOwn(id, body string, object bundles.ObjectRef) api.UnitDenial {
	var violations []api.Violation
	var named bundles.ObjectRef
	var ignored string
	text := &ignored // The detail that an indented line continues.
	for line := range strings.SplitSeq(body, "\n") {
		if m := breaksRule.FindStringSubmatch(line); m != nil {
			violations, named, text = append(violations, api.Violation{Rule: m[3]}), slashed(m[1]+"/"+m[2]), &ignored
		} else if m := ruleFailed.FindStringSubmatch(line); m != nil {
			violations, named, text = append(violations, api.Violation{Rule: m[1], Failed: true}), slashed(m[2]+"/"+m[3]), &ignored
		} else if m := detail.FindStringSubmatch(line); m != nil && len(violations) > 0 {
			v := &violations[len(violations)-1]
			text = cmp.Or(map[string]*string{"field": &v.Field, "problem": &v.Message, "fix": &v.Fix}[m[1]], &ignored)
			*text = m[2]
		} else if strings.HasPrefix(line, "   ") && len(*text) < maxTextBytes {
			*text += "\n" + strings.TrimSpace(line)
		}
	}
	if len(violations) == 0 {
		violations = []api.Violation{{Rule: api.DeniedByRemit, Message: body}}
	}
	// Helm 3 and Argo CD's comparison name an object without its namespace.
	if object.Kind == "" || (object.Kind == named.Kind && object.Name == named.Name && object.Namespace == "") {
		named.APIVersion = object.APIVersion
		object = named
	}
	for i, v := range violations {
		violations[i].Path = splitField(v.Field)
	}
	return api.UnitDenial{DenialID: id, DeniedBy: api.DeniedByRemit, Object: object, Violations: bounded(violations)}
}

var fieldStep = regexp.MustCompile(`\["((?:[^"\\]|\\.)*)"\]|\[(\d+)\]|([^.\[\]]+)`)

// splitField turns spec.containers[0].image or labels["a.b"] back into a path.
func splitField(field string) []string {
	var path []string
	for _, m := range fieldStep.FindAllStringSubmatch(report.Clip(field, maxTextBytes), -1) {
		path = append(path, m[1]+m[2]+m[3])
	}
	return path
}

func readForeign(gate func(string) string, body string, object bundles.ObjectRef) api.UnitDenial {
	d := api.UnitDenial{DeniedBy: api.DeniedByWebhook, Object: object}
	switch webhook := gate("webhook"); {
	case gate("policy") != "":
		d.DeniedBy = api.DeniedByAdmissionPolicy
	case gate("level") != "":
		d.DeniedBy = api.DeniedByPodSecurity
	case strings.HasSuffix(webhook, ".gatekeeper.sh"):
		d.DeniedBy, d.Violations = api.DeniedByGatekeeper, readGatekeeper(body)
	case strings.Contains(webhook, ".kyverno.svc"):
		d.DeniedBy, d.Violations = api.DeniedByKyverno, readKyverno(body)
	}
	if len(d.Violations) == 0 {
		d.Violations = []api.Violation{{Rule: cmp.Or(gate("policy"), gate("level"), gate("webhook")), Message: body}}
	}
	d.Violations = bounded(d.Violations)
	// Another gate may quote a Secret's data, and an object that has no name may be a Secret.
	if object.Kind == "Secret" || object.Kind == "" {
		for i := range d.Violations {
			d.Violations[i].Message = "the reason is in the reconciler's status; it is withheld because it may quote a Secret"
		}
	}
	d.DenialID = ID(d.DeniedBy, object, d.Violations)
	return d
}

var constraintLine = regexp.MustCompile(`(?m)^\[([a-z0-9][a-z0-9.-]*)\] `)

// readGatekeeper reads lines of "[constraint] message", which come in no fixed order.
func readGatekeeper(body string) []api.Violation {
	var violations []api.Violation
	for _, at := range slices.Backward(constraintLine.FindAllStringSubmatchIndex(body, -1)) {
		violations = append(violations, api.Violation{Rule: body[at[2]:at[3]], Message: strings.TrimSpace(body[at[1]:])})
		body = body[:at[0]]
	}
	slices.SortFunc(violations, func(a, b api.Violation) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Message, b.Message))
	})
	return violations
}

var failedAtPath = regexp.MustCompile(`failed at path /(\S+?)/?(?:\s|$)`)

// readKyverno reads a sentence followed by YAML: policy, then rule, then message.
func readKyverno(body string) []api.Violation {
	_, listing, _ := strings.Cut(body, "due to the following policies")
	var policies map[string]map[string]string
	if yaml.Unmarshal([]byte(listing), &policies) != nil {
		return nil
	}
	var violations []api.Violation
	for _, policy := range slices.Sorted(maps.Keys(policies)) {
		for _, rule := range slices.Sorted(maps.Keys(policies[policy])) {
			v := api.Violation{Rule: policy + "/" + rule, Message: report.Clip(policies[policy][rule], maxTextBytes)}
			if m := failedAtPath.FindStringSubmatch(v.Message); m != nil {
				v.Path = strings.Split(m[1], "/")
				v.Field = bundles.FieldName(v.Path)
			}
			violations = append(violations, v)
		}
	}
	return violations
}

func bounded(violations []api.Violation) []api.Violation {
	violations = violations[:min(len(violations), maxViolations)]
	for i := range violations {
		v := &violations[i]
		v.Enforcement, v.Rule = bundles.Deny, report.Clip(v.Rule, maxNameBytes)
		v.Field, v.Message, v.Fix = report.Clip(v.Field, maxTextBytes), report.Clip(v.Message, maxTextBytes), report.Clip(v.Fix, maxTextBytes)
	}
	return violations
}
