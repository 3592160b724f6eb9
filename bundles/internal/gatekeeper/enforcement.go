package gatekeeper

import (
	"cmp"
	"strconv"

	"github.com/remit/remit/bundles/internal/config"
	"github.com/remit/remit/bundles/internal/spec"
)

const (
	pointWebhook = "validation.gatekeeper.sh"
	pointAudit   = "audit.gatekeeper.sh"
	pointGator   = "gator.gatekeeper.sh"
	pointVAP     = "vap.k8s.io"
)

var actions = map[string]string{"deny": spec.Deny, "warn": spec.Warn, "dryrun": spec.Audit}

type scopedAction struct {
	Action            string `json:"action"`
	EnforcementPoints []struct {
		Name string `json:"name"`
	} `json:"enforcementPoints"`
}

func (c *Constraint) setEnforcement(declared *constraintSpec) []config.Fault {
	action := cmp.Or(declared.EnforcementAction, "deny")
	if action != "scoped" {
		c.Check, c.Admission, c.Audit, c.Gator = actions[action], actions[action], actions[action], actions[action]
		return oneOf(action, []string{"deny", "warn", "dryrun", "scoped"}, "enforcementAction")
	}
	var faults []config.Fault
	strongest := map[string]string{}
	for i, scoped := range declared.ScopedEnforcementActions {
		at := []string{"scopedEnforcementActions", strconv.Itoa(i)}
		if scoped.Action == "" || len(scoped.EnforcementPoints) == 0 {
			faults = append(faults, config.Fault{Path: at, Message: "this scoped action is incomplete", Hint: "give an action and its enforcementPoints"})
		}
		faults = append(faults, oneOf(scoped.Action, []string{"deny", "warn", "dryrun"}, at[0], at[1], "action")...)
		for j, point := range scoped.EnforcementPoints {
			faults = append(faults, oneOf(point.Name, []string{pointWebhook, pointAudit, pointGator, pointVAP, "*"}, at[0], at[1], "enforcementPoints", strconv.Itoa(j), "name")...)
			strongest[point.Name] = stronger(strongest[point.Name], actions[scoped.Action])
		}
	}
	if len(declared.ScopedEnforcementActions) == 0 {
		faults = append(faults, config.Fault{Path: []string{"enforcementAction"}, Message: "scoped needs scopedEnforcementActions", Hint: "add them, or use deny, warn or dryrun"})
	}
	everywhere := strongest["*"]
	// The agent stands in for both of Gatekeeper's ways to refuse a write.
	admission := stronger(everywhere, stronger(strongest[pointWebhook], strongest[pointVAP]))
	c.Admission = cmp.Or(admission, spec.Off)
	c.Audit = cmp.Or(stronger(everywhere, strongest[pointAudit]), spec.Off)
	c.Gator = cmp.Or(stronger(everywhere, strongest[pointGator]), spec.Off)
	// A check foretells admission, unless the Constraint says what gator does.
	c.Check = c.Admission
	if strongest[pointGator] != "" {
		c.Check = c.Gator
	}
	return faults
}

// stronger picks between two enforcements, either of which may be empty.
func stronger(a, b string) string {
	if a == "" || b != "" && spec.Stronger(b, a) {
		return b
	}
	return a
}
