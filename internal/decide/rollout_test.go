package decide

import (
	"strings"
	"testing"
)

func TestAnExemptionCoversTheRevisionThatIsRolledAway(t *testing.T) {
	j := newJudge(t, Options{})
	current := made("Deployment", "excused", "", strings.Replace(hostPID, "image: api", "image: newer", 1))
	set := func(spec string) string { return made("ReplicaSet", "old", ownedBy("Deployment", "excused"), spec) }
	old, harmless := set(hostPID), set("containers: ["+app+"]")
	pod := made("Pod", "old-1", ownedBy("ReplicaSet", "old"), hostPID)
	for _, tc := range []struct{ name, old, updated, live, want string }{
		{"it is scaled down", old, strings.Replace(old, "spec: {template", "spec: {replicas: 0, template", 1), old, "strict:exempt"},
		{"it replaces a Pod", "", pod, old, "strict:exempt"},
		{"a new ReplicaSet only claims the owner", "", old, old, "strict"},
		{"a stored one gains the claim", made("ReplicaSet", "old", "", hostPID), old, old, "strict"},
		{"a stored one gains the violation", harmless, old, harmless, "strict"},
		{"a Pod has more than its ReplicaSet", "", pod, harmless, "strict"},
	} {
		if got := summary(admit(t, j, tc.old, tc.updated, current, tc.live)); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
	for _, stored := range []string{old, pod} {
		outcome, _, err := j.Audit(t.Context(), cluster(t, current, old), object(t, stored), now)
		if got := summary(outcome); got != "strict:exempt" || err != nil {
			t.Errorf("an audit of %s gave %q and %v", stored, got, err)
		}
	}
}
