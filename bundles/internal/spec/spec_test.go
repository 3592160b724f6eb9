package spec

import (
	"testing"
	"time"
)

func TestParseKind(t *testing.T) {
	for text, want := range map[string]Kind{
		"Service": {"", "Service"}, "Ingress": {"*", "Ingress"}, "core/Pod": {"", "Pod"}, "apps/*": {"apps", "*"},
		// These are refused.
		"pod": {}, "v1/Pod": {}, "apps/v1/Deployment": {}, "": {},
	} {
		if got, err := ParseKind(text); got != want || (err != nil) != (want == Kind{}) {
			t.Errorf("ParseKind(%q) = %v, %v, want %v", text, got, err, want)
		}
	}
}

func TestABuiltInKindInTheWrongGroupIsToldItsHome(t *testing.T) {
	for kind, want := range map[Kind]string{
		{"", "Deployment"}: "apps/Deployment", {"rbac.k8s.io", "Role"}: "rbac.authorization.k8s.io/Role",
		{"apps", "Deployment"}: "", {"serving.knative.dev", "Service"}: "", {"*", "Job"}: "",
	} {
		if home, misplaced := kind.Misplaced(); home != want || misplaced != (want != "") {
			t.Errorf("%v: got %q, %v, want %q", kind, home, misplaced, want)
		}
	}
}

func TestAnUnknownPlaceIsNeitherInsideNorOutsideASelector(t *testing.T) {
	selector := Selector{ClusterLabels: map[string]string{"env": "prod"}, Namespaces: []string{"shop-*"}, ExcludedNamespaces: []string{"shop-test"}}
	prod, lab := &ClusterDef{Name: "eu", Labels: map[string]string{"env": "prod"}}, &ClusterDef{Name: "lab"}
	for _, tc := range []struct {
		place           Place
		inside, outside bool
	}{
		{Place{prod, "shop-a"}, true, false},
		{Place{prod, "shop-test"}, false, true},
		{Place{prod, "other"}, false, true},
		{Place{lab, "shop-a"}, false, true},
		{Place{nil, "other"}, false, true},
		{Place{nil, "shop-a"}, false, false},
		{Place{prod, ""}, false, false},
	} {
		if inside, outside := selector.Includes(tc.place), selector.Excludes(tc.place); inside != tc.inside || outside != tc.outside {
			t.Errorf("%+v: inside is %v, and outside %v", tc.place, inside, outside)
		}
	}
}

func TestAnExemptionCoversItsObjectsUntilItExpires(t *testing.T) {
	end := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	e := Exemption{Objects: []ObjectPattern{{Kind: "Pod", Namespace: "shop", Name: "api-*"}}, Expires: end}
	shop := Place{Namespace: "shop"}
	if !e.Covers(shop, "Pod", "api-1") || e.Covers(shop, "Job", "api-1") || e.Covers(shop, "Pod", "web") || e.Covers(Place{}, "Pod", "api-1") {
		t.Error("it must cover only Pods called api-* in shop")
	}
	if !e.HoldsAt(end.Add(-time.Second)) || e.HoldsAt(end) || e.HoldsAt(time.Time{}) {
		t.Error("it must hold only at a known time before its end")
	}
}

func TestAMatchSelectsAsGatekeeperDoes(t *testing.T) {
	prod := &LabelSelector{MatchLabels: map[string]string{"env": "prod"}}
	notTest := &LabelSelector{MatchExpressions: []Requirement{{Key: "env", Operator: "NotIn", Values: []string{"test"}}}}
	for _, tc := range []struct {
		name             string
		match            Match
		candidate        Candidate
		selects, assumes bool
	}{
		{"a Namespace is cluster-scoped", Match{Scope: "Namespaced"}, Candidate{Namespace: "a", IsNamespace: true}, false, false},
		{"a generated name fits a prefix", Match{Name: "api-*"}, Candidate{GenerateName: "api-"}, true, false},
		{"a generated name fits no whole name", Match{Name: "api-"}, Candidate{GenerateName: "api-"}, false, false},
		{"an expanded Pod is no original", Match{Source: "Original"}, Candidate{Generated: true}, false, false},
		{"a missing label is not in a list", Match{LabelSelector: notTest}, Candidate{}, true, false},
		{"a listed label is", Match{LabelSelector: notTest}, Candidate{Labels: map[string]any{"env": "test"}}, false, false},
		{"an unknown Namespace is assumed to match", Match{NamespaceSelector: prod}, Candidate{Namespace: "a"}, true, true},
		{"a known Namespace must match", Match{NamespaceSelector: prod}, Candidate{Namespace: "a", NamespaceKnown: true}, false, false},
	} {
		if selects, assumes := tc.match.Selects(&tc.candidate), tc.match.Assumes(&tc.candidate); selects != tc.selects || assumes != tc.assumes {
			t.Errorf("%s: selects is %v, and assumes %v", tc.name, selects, assumes)
		}
	}
}

func TestAnAcceptedSourceCoversOnlyWhatLiesBeneathIt(t *testing.T) {
	unknown := Unknown{Accept: []Acceptance{{"https://git.example/acme/", "ours"}, {"https://charts.example", "ours"}}}
	for source, want := range map[string]bool{
		"https://git.example/acme": true, "https://git.example/acme/base": true, "https://git.example/acme@v1": true,
		"https://git.example/acme-other": false, "https://git.example/acme/../other": false, "https://git.example/acme/%2e%2e/other": false,
		"https://charts.example@other.example": false, "": false,
	} {
		if _, got := unknown.Accepts(source); got != want {
			t.Errorf("Accepts(%q) = %v", source, got)
		}
	}
}
