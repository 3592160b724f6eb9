package workload

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/remit/remit/bundles"
)

// Identity is what makes two findings the same violation: rule, field and offending value.
func Identity(object bundles.Object, f bundles.Finding) string {
	if len(f.Path) == 0 {
		return fmt.Sprintf("%q %t %q", f.Rule, f.Failed, f.Message)
	}
	value, _ := json.Marshal(At(object, f.Path...)) // It was decoded from JSON.
	return fmt.Sprintf("%q %q %s", f.Rule, ByName(object, f.Path), value)
}

// NewViolations returns the findings in an object that its old form did not have.
func NewViolations(object bundles.Object, findings []bundles.Finding, old bundles.Object, had []bundles.Finding) []bundles.Finding {
	count := map[string]int{}
	for _, f := range had {
		count[Identity(old, f)]++
	}
	return slices.DeleteFunc(slices.Clone(findings), func(f bundles.Finding) bool {
		key := Identity(object, f)
		count[key]--
		return count[key] >= 0
	})
}
