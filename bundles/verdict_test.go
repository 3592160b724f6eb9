package bundles

import "testing"

func TestAVerdictIsAllowedOnlyIfItIsNeitherDeniedNorUndecided(t *testing.T) {
	deny, warn := []Finding{{Enforcement: Deny}}, []Finding{{Enforcement: Warn}}
	for _, tc := range []struct {
		name                       string
		verdict                    Verdict
		allowed, denied, undecided bool
	}{
		{"nothing was found", Verdict{}, true, false, false},
		{"a warning and an exempted finding", Verdict{Findings: warn, Exempted: deny}, true, false, false},
		{"a rule that only warns is unchecked", Verdict{Unchecked: warn}, true, false, false},
		{"a denying rule is unchecked", Verdict{Unchecked: deny}, false, false, true},
		{"a violation", Verdict{Findings: deny}, false, true, false},
		{"both", Verdict{Findings: deny, Unchecked: deny}, false, true, true},
	} {
		if v := tc.verdict; v.Allowed() != tc.allowed || v.Denied() != tc.denied || v.Undecided() != tc.undecided {
			t.Errorf("%s: allowed %t, denied %t, undecided %t", tc.name, v.Allowed(), v.Denied(), v.Undecided())
		}
	}
}
