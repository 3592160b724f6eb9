package config

import (
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/bundles/internal/spec"
)

// Workload is one entry under workloads.
type Workload struct {
	Kind     string `json:"kind"`
	Template string `json:"template"`
}

// WorkloadKinds gives the entries under workloads, which must have been validated.
func (f *File) WorkloadKinds() (workloads []spec.Workload) {
	for _, w := range f.Workloads {
		kind, _ := spec.ParseKind(w.Kind)
		workloads = append(workloads, spec.Workload{Kind: kind, Template: strings.Split(w.Template, ".")})
	}
	return workloads
}

func (v *validator) workloads() {
	all := v.WorkloadKinds()
	for i, w := range all {
		at := []string{"workloads", strconv.Itoa(i)}
		switch written := v.Workloads[i].Kind; {
		case spec.TemplatePath(w.Kind, all[:i]) != nil:
			v.add(child(at, "kind"), "remove this entry", "the pod template of %s is judged already", written)
		case !strings.Contains(w.Group, ".") || w.Kind.Kind == "*":
			v.add(child(at, "kind"), "write group/Kind, as in apps.kruise.io/CloneSet", "%q is not one custom kind", written)
		}
		isKey := func(step string) bool { return step != "" && !strings.ContainsAny(step, "[]*/ ") }
		if slices.ContainsFunc(w.Template, func(step string) bool { return !isKey(step) }) {
			v.add(child(at, "template"), "write the keys that lead to the template, as in spec.template; a list cannot be on the way",
				"%q is not the path of a pod template", v.Workloads[i].Template)
		}
	}
}
