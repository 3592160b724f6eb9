package decide

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/workload"
)

// Verdict is a [bundles.Verdict] together with what follows from each finding.
type Verdict struct{ Findings, Exempted, Unchecked []Finding }

// Denied reports whether any finding refuses the object.
func (v Verdict) Denied() bool { return slices.ContainsFunc(v.Findings, Finding.Denies) }

func (v *Verdict) lists() [3]*[]Finding { return [3]*[]Finding{&v.Findings, &v.Exempted, &v.Unchecked} }

// Finding is a violation, and what follows from it.
type Finding struct {
	bundles.Finding
	// Allowance is the reason for which a denying rule lets it pass, if there is one.
	Allowance api.Allowance
	// AdmissionOnly marks what a [Preview] found by asking as admission would, and not at the check stage.
	AdmissionOnly bool
	// InPod marks what only the workload's next Pod has. Path leads into the workload all the same.
	InPod bool
	// StopsPods says that the workload's next Pod would be refused, even though the workload is stored.
	StopsPods bool

	identity identity
}

// Denies reports whether the finding refuses the object.
func (f Finding) Denies() bool { return f.Enforcement == bundles.Deny && f.Allowance == "" }

// identity is what makes two findings the same violation.
type identity struct {
	rule string
	// field names list items and does not count them, so that it survives reordering.
	field string
	// value is a digest of the offending value or, for a finding with no path, of its message.
	value [sha256.Size]byte
}

func identify(object bundles.Object, findings []bundles.Finding) (identified []Finding) {
	identified = slices.Grow(identified, len(findings))
	for _, f := range findings {
		id := identity{rule: f.Rule, value: sha256.Sum256(fmt.Append(nil, f.Failed, f.Message))}
		if len(f.Path) > 0 {
			value, _ := json.Marshal(workload.At(object, f.Path...)) // It was decoded from JSON.
			id.field, id.value = fmt.Sprintf("%q", workload.ByName(object, f.Path)), sha256.Sum256(value)
		}
		identified = append(identified, Finding{Finding: f, identity: id})
	}
	return identified
}

// Same reports whether findings in two forms of an object have the same rule, field and offending value.
func (f Finding) Same(other Finding) bool { return f.identity == other.identity }

// SameField is [Finding.Same] whatever the value, to follow a violation through an object's history.
func (f Finding) SameField(other Finding) bool {
	return f.identity.rule == other.identity.rule && f.identity.field == other.identity.field
}

// SameUnderAnyPolicy is [Finding.Same] for one object under two policies, of which one may only have reworded the rule.
func (f Finding) SameUnderAnyPolicy(other Finding) bool {
	return f.Same(other) || f.identity.field == "" && f.SameField(other)
}

// SameReport is [Finding.SameField] for violations that a cluster reported, which come without their object.
func SameReport(a, b api.Violation) bool { return a.Rule == b.Rule && a.Field == b.Field }

// Reported picks the finding that a cluster reported. The cluster may have named another field, since it fills some in.
func (v Verdict) Reported(reported api.Violation) (found Finding, ok bool) {
	for _, f := range v.Findings {
		if SameReport(api.Violation{Rule: f.Rule, Field: f.Field}, reported) {
			return f, true
		}
		if f.Rule == reported.Rule && !ok {
			found, ok = f, true
		}
	}
	return found, ok
}

// among returns a test for whether a finding is one of those given. Each of them answers for one finding only.
func among(findings []Finding) func(Finding) bool {
	left := map[identity]int{}
	for _, f := range findings {
		left[f.identity]++
	}
	return func(f Finding) bool {
		left[f.identity]--
		return left[f.identity] >= 0
	}
}

// add takes in what another question about the same object found, and this verdict lacks.
func (v *Verdict) add(more Verdict) {
	for i, list := range v.lists() {
		*list = append(*list, slices.DeleteFunc(*more.lists()[i], among(*list))...)
	}
}

// inherits reports whether a finding in an object is the one that the workload which made it has.
func (j *Judge) inherits(object bundles.Object, f Finding, owner bundles.Object, had Finding) bool {
	if f.Rule != had.Rule || f.Failed != had.Failed {
		return false
	}
	sameWords := rename(f.Message, f.Object.Name, had.Object.Name) == had.Message || f.Message == had.Message
	here, there := j.podField(object, f.Path), j.podField(owner, had.Path)
	inContainer := len(here) >= 3 && here[0] == "spec" && strings.HasSuffix(strings.ToLower(here[1]), "containers")
	value, ownersValue := workload.At(object, f.Path...), workload.At(owner, had.Path...)
	// What is granted to a whole Pod, such as the host's network, is not handed on to containers that its owner never had.
	granted := len(here) == 0 || (here[0] == "spec" && !inContainer && value != nil)
	switch {
	case granted && j.kinds().AddsContainers(object, owner):
		return false
	case len(here) == 0 || len(there) == 0:
		return sameWords
	case inContainer && len(here) >= 4 && len(there) >= 4 && here[3] == "resources" && slices.Equal(here[:4], there[:4]):
		// A Pod's requests and limits are filled in where its template's are not, so what is missing can differ.
		resources := func(o bundles.Object, path, field []string) any {
			return workload.At(o, path[:len(path)-len(field)+4]...)
		}
		return nested.Overlap(here, there) && workload.Retains(resources(object, f.Path, here), resources(owner, had.Path, there))
	}
	grew := sameWords && ownersValue != nil && workload.Retains(value, ownersValue)
	return slices.Equal(here, there) && (reflect.DeepEqual(value, ownersValue) || grew || sameWords && len(here) == 2 && here[0] == "metadata")
}

// podField gives a path as it is within the Pod, with list items by name.
func (j *Judge) podField(object bundles.Object, path []string) []string {
	byName := workload.ByName(object, path)
	if rest, ok := j.kinds().InPod(object, byName); ok {
		return rest
	}
	return byName
}
