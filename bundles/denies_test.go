package bundles

import "testing"

func TestMayDenyAnswersForOneCluster(t *testing.T) {
	for _, tc := range []struct {
		setting       string
		prod, staging bool
	}{
		{"{}", true, true},
		{"{scope: {clusters: [prod]}}", true, false},
		{"{enforcement: warn, overrides: [{clusters: [prod], enforcement: deny}]}", true, false},
		{"{enforcement: warn, overrides: [{clusters: [prod], namespaces: [shop], enforcement: deny}]}", true, false},
		{"{overrides: [{clusters: [staging], enforcement: warn}]}", true, false},
		{"{overrides: [{clusters: [staging], namespaces: [shop], enforcement: warn}]}", true, true},
	} {
		settings := "-- remit.yaml --\nclusters: [{name: prod}, {name: staging}]\nrules: {any: " + tc.setting + "}\n"
		b := compileTxtar(t, clusterRule("any", "Pod", `violation contains {"msg": "no"} if input.review.object.spec.hostPID`)+settings).Bundle(GateCluster)
		if prod, staging := b.MayDeny("any", "prod"), b.MayDeny("any", "staging"); prod != tc.prod || staging != tc.staging || b.MayDeny("other", "prod") {
			t.Errorf("%s: prod %v, staging %v", tc.setting, prod, staging)
		}
	}
}
