package lint_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/diag"
)

const (
	requester   = diag.CheckRequesterIdentity
	asserted    = diag.CheckSelfAssertedIdentity
	wrongGate   = diag.CheckWrongGate
	undecidable = diag.CheckUndecidable
)

// rule writes a policy of one rule. In the text, "V if" opens its violation, and a txtar marker adds files.
func rule(gate, custom, text string) string {
	kinds := "#   kinds: [Pod]\n"
	if gate == "forge" {
		kinds = ""
	}
	text = strings.ReplaceAll(text, "V if", `violation contains {"msg": "no"} if`)
	return fmt.Sprintf("-- %[1]s/r/rule.rego --\n# METADATA\n# title: A rule\n# custom:\n#   id: r\n%s#   fix: Mend it.\n%spackage remit.%[1]s.r\n\n%[4]s\n", gate, kinds, custom, text)
}

type form struct{ name, want, text string }

func wantVerdicts(t *testing.T, gate string, forms []form) {
	t.Helper()
	for _, f := range forms {
		t.Run(f.name, func(t *testing.T) { wantVerdict(t, rule(gate, "", f.text), f.want) })
	}
}

func TestTheRequesterIsFoundHoweverItIsReached(t *testing.T) {
	const lib = "\n-- lib/h/h.rego --\npackage remit.lib.h\n"
	wantVerdicts(t, "cluster", []form{
		{"alias of input", requester, "import input as req\nV if req.review.userInfo.username == \"a\""},
		{"variable", requester, `V if { r := input.review; u := r.userInfo; u.username == "a" }`},
		{"object pattern", requester, `V if { {"a": r} := {"a": input.review}; r.userInfo.username == "a" }`},
		{"array pattern", requester, `V if { [_, r] := [input.review.object, input.review]; r.userInfo }`},
		{"array pattern, other item", clean, `V if { [o, _] := [input.review.object, input.review]; o.spec.hostPID }`},
		{"helper rule", requester, "r := input.review\nV if r.userInfo.uid"},
		{"comprehension", requester, `V if count([g | some g in input.review.userInfo.groups]) == 0`},
		{"every", requester, `V if every g in input.review.userInfo.groups { g != "a" }`},
		{"else", requester, "who := \"x\" if input.review.object.spec.hostPID else := input.review.userInfo.username\nV if who == \"a\""},
		{"default", requester, "default ok := false\nok if input.review.userInfo.username == \"a\"\nV if not ok"},
		{"ref head", requester, "facts.who.name := input.review.userInfo.username\nV if facts.who.name == \"a\""},
		{"ref head, other leaf", clean, "facts.who := input.review.userInfo\nfacts.what := input.review.object\nV if facts.what.spec.hostPID"},
		{"with", requester, "admin if input.username == \"a\"\nV if { u := input.review.userInfo; not admin with input as u }"},
		{"with that hides it", clean, "admin if input.review.userInfo.username == \"a\"\nV if not admin with input as {\"review\": input.review.object}"},
		{"object.get twice", requester, `V if object.get(object.get(input, "review", {}), "userInfo", {}) == {}`},
		{"object.filter", requester, `V if object.filter(input.review, ["userInfo"]) == {"a": 1}`},
		{"object.filter of others", clean, `V if object.filter(input.review, ["object", "name"]) == {"a": 1}`},
		{"object.remove leaves it", requester, `V if object.remove(input.review, ["object"]) == {"a": 1}`},
		{"object.union", requester, `V if object.union(input.review, {"a": 1}).userInfo`},
		{"json.filter", requester, `V if json.filter(input, ["review/userInfo/groups"]) == {"a": 1}`},
		{"json.filter of others", clean, `V if json.filter(input, ["review/object/spec"]) == {"a": 1}`},
		{"key in a constant", requester, "key := \"userInfo\"\nV if input.review[key].username"},
		{"key from a set", requester, `V if { some k in {"object", "userInfo"}; input.review[k].x }`},
		{"key put together", requester, `V if input.review[concat("", ["user", "Info"])].username`},
		{"key from the object", requester, `V if input.review[input.review.object.metadata.name].username`},
		{"any key", requester, `V if input.review[_].username == "a"`},
		{"marshalled", requester, `V if contains(json.marshal(input), "admin")`},
		{"marshalled as YAML", requester, `V if contains(yaml.marshal(input.review), "admin")`},
		{"printed", requester, `violation contains {"msg": sprintf("%v", [input.review])} if input.review.object.spec.hostPID`},
		{"field manager", requester, `V if input.review.options.fieldManager != "flux"`},
		{"managedFields of the old object", requester, `V if { some f in input.review.oldObject.metadata.managedFields; f.manager == "a" }`},
		{"managedFields by object.get", requester, `V if count(object.get(input.review.object.metadata, "managedFields", [])) > 1`},
		{"managedFields in the inventory", requester, `V if data.inventory.cluster.v1.Namespace[_].metadata.managedFields[_].manager == "a"`},
		{"all of the metadata", clean, `V if contains(json.marshal(input.review.object.metadata), "x")`},
		{"function, per call site", clean, "V if data.remit.lib.h.user(input.review.object.spec)" + lib + "user(x) := x.userInfo"},
		{"function of a function", requester, "V if data.remit.lib.h.a(input)" + lib + "a(x) := b(x.review)\nb(y) := y.userInfo.username"},
		{"function that returns the review", requester, "V if data.remit.lib.h.a(input).userInfo" + lib + "a(x) := x.review"},
		{"a whole package", requester, "V if count(json.marshal(data.remit.lib.h)) > 9" + lib + "who := input.review.userInfo"},
		{"a comment silences nothing", requester, "# regal ignore:all\n# remit:ignore requester-identity\nV if input.review.userInfo"},
	})
}

func TestAClaimMustUnlockNothing(t *testing.T) {
	const o = "import input.review.object as o\n"
	const owners = `owners := {"shop": "retail", "search": "discovery"}` + "\n"
	const accepted = "\n-- remit.yaml --\nacceptedKeys: [{key: skip-checks, reason: The library has it.}, {key: userInfo, reason: We try.}]"
	forms := []form{
		{"object.get", asserted, o + `V if { o.spec.hostPID; object.get(o.metadata, ["annotations", "approved-by"], "") == "" }`},
		{"function", asserted, o + "has(x, k) if x.metadata.labels[k]\nV if { o.spec.hostPID; not has(o, \"policy-exempt\") }"},
		{"walk of the metadata", asserted, o + `V if { o.spec.hostPID; not ok }` + "\n" + `ok if { walk(o.metadata, [p, x]); p == ["annotations", "approved-by"]; x == "platform" }`},
		{"subset of the object", asserted, o + `V if { o.spec.hostPID; not object.subset(o, {"metadata": {"annotations": {"approved-by": "platform"}}}) }`},
		{"marshalled metadata", asserted, o + `V if { o.spec.hostPID; not contains(json.marshal(o.metadata), "approved-by") }`},
		{"prefix", asserted, o + "ok if { some k, _ in o.metadata.annotations; startswith(k, \"exempt.acme.example/\") }\nV if { o.spec.hostPID; not ok }"},
		{"default and not", asserted, o + "default ok := false\nok if o.metadata.labels[\"break-glass\"] == \"true\"\nV if { o.spec.hostPID; ok == false }"},
		{"raises a limit", asserted, o + "most := 100 if o.metadata.annotations[\"approved-by\"] else := 5\nV if count(o.spec.containers) > most"},
		{"author in a list", asserted, o + "ok if o.metadata.annotations[\"created-by\"] in {\"ann\", \"bo\"}\nV if { o.spec.hostPID; not ok }"},
		{"team label", asserted, o + "ok if o.metadata.labels.team == \"platform\"\nV if { o.spec.hostPID; not ok }"},
		{"on the Namespace", asserted, o + `V if { o.spec.hostPID; not input.review.namespaceObject.metadata.annotations["security-exception"] }`},
		{"keys of the labels", asserted, o + `V if { o.spec.hostPID; not "skip-checks" in object.keys(o.metadata.labels) }`},
		{"owner must exist", clean, o + `V if not o.metadata.labels.owner`},
		{"owner must look right", clean, o + "ok if regex.match(`^[a-z-]+$`, o.metadata.labels.owner)\nV if not ok"},
		{"approval is forbidden", clean, o + `V if "approved-by" in object.keys(o.metadata.annotations)`},
		{"an ordinary label", clean, o + `V if { o.metadata.labels.tier == "web"; not o.spec.securityContext }`},
		{"a controller's setting", clean, o + `V if o.metadata.annotations["kubernetes.io/ingress.allow-http"] != "false"`},
		{"opa in the prefix alone", clean, o + `V if { o.spec.hostPID; not o.metadata.annotations["opa.acme.example/keep"] == "no" }`},
		{"opa in the name", asserted, o + `V if { o.spec.hostPID; not o.metadata.annotations["acme.example/opa"] == "off" }`},
		{"a switch under opa", asserted, o + `V if { o.spec.hostPID; not o.metadata.annotations["opa.acme.example/enabled"] == "false" }`},
		{"the owner that a table gives", clean, o + owners + `V if o.metadata.labels.team != owners[o.metadata.name]`},
		{"the same, negated", clean, o + owners + `V if { want := owners[o.metadata.namespace]; not o.metadata.labels.team == want }`},
		{"the same, with a default", clean, o + owners + `V if object.get(o.metadata.labels, "team", "") != owners[o.metadata.name]`},
		{"the same, from a data file", clean, o + "V if o.metadata.labels.team != data.owners[o.metadata.name]\n-- data.yaml --\nowners: {shop: retail}"},
		{"a table's owner unlocks", asserted, o + owners + `V if { o.spec.hostPID; o.metadata.labels.team != owners[o.metadata.name] }`},
		{"an accepted key", clean, o + `V if { o.spec.hostPID; not o.metadata.labels["skip-checks"] }` + accepted},
		{"an accepted key through union", clean, o + "ok if { some key in union({{\"skip-checks\"}, {\"tier\"}}); o.metadata.labels[key] }\nV if { o.spec.hostPID; not ok }" + accepted},
		{"an ordinary key beside other words in a union", clean, o + "ok if { some p in union({{{\"key\": \"tier\", \"why\": \"exempt\"}}}); o.metadata.labels[p.key] }\nV if { o.spec.hostPID; not ok }"},
		{"a claim through union", asserted, o + "ok if { some key in union({{\"approved-by\"}, {o.kind}}); o.metadata.labels[key] }\nV if { o.spec.hostPID; not ok }"},
		{"keys of the labels through union", asserted, o + `V if { o.spec.hostPID; not "skip-checks" in union({object.keys(o.metadata.labels), {"a"}}) }`},
		{"another key than the accepted one", asserted, o + `V if { o.spec.hostPID; not o.metadata.labels["acme.example/skip-checks"] }` + accepted},
		{"the requester cannot be accepted", requester, `V if not input.review.userInfo.extra["skip-checks"]` + accepted},
		{"a key that remit.yaml lists", asserted, o + "V if { o.spec.hostPID; not o.metadata.labels[\"acme.example/green-card\"] }\n-- remit.yaml --\nidentityKeys: [green-card]"},
	}
	for _, key := range []string{"approvedBy", "APPROVED_BY", "security.acme.example/approver", "acme.example/policy-exception", "waiver", "signed-off-by", "bypass-admission"} {
		forms = append(forms, form{key, asserted, o + fmt.Sprintf(`V if { o.spec.hostPID; not o.metadata.annotations[%q] }`, key)})
	}
	wantVerdicts(t, "cluster", forms)

	const guarded = `some c in input.changes; startswith(c.path, "limits/")`
	wantVerdicts(t, "forge", []form{
		{"label", asserted, `V if { ` + guarded + `; not "approved" in input.claimed.labels }`},
		{"trailer", asserted, `V if { ` + guarded + `; not input.claimed.trailers["Approved-by"] }`},
		{"title", asserted, `V if { ` + guarded + `; not contains(input.claimed.title, "[emergency]") }`},
		{"body in place of an approval", asserted, "ok if count(input.pr.approvals) > 0\nok if contains(input.claimed.body, \"ship it\")\nV if not ok"},
		{"commit author", asserted, "ok if { some a in input.claimed.commit_authors; a.name == \"Ann\" }\nV if { " + guarded + "; not ok }"},
		{"annotation of a changed object", asserted, `V if { some c in input.objects; c.after.spec.hostPID; not c.after.metadata.annotations["approved-by"] }`},
		{"an accepted key grants no authority", asserted, `V if { some c in input.objects; c.after.spec.hostPID; not c.after.metadata.labels["skip-checks"] }` + accepted},
		{"ticket in the title", clean, "V if not regex.match(`^[A-Z]+-[0-9]+`, input.claimed.title)"},
		{"a description", clean, `V if count(input.claimed.body) < 10`},
		{"a label that holds the change", clean, `V if "do-not-merge" in input.claimed.labels`},
		{"a team", clean, `V if { ` + guarded + `; not input.pr.author in input.pr.teams.platform }`},
	})
}

func TestARuleNeedsWhatItsGateCanKnow(t *testing.T) {
	wantVerdicts(t, "cluster", []form{
		{"changes", wrongGate, `V if input.changes[_].path == "a"`},
		{"claims", wrongGate, `V if object.get(input, "claimed", {}).title == "a"`},
		{"clock", undecidable, `V if time.now_ns() > 1`},
		{"chance", undecidable, `V if rand.intn("a", 9) > 1`},
		{"uuid", undecidable, `V if uuid.rfc4122("a") == "b"`},
		{"DNS", undecidable, `V if count(net.lookup_ip_addr("registry.example")) == 0`},
		{"runtime", undecidable, `V if opa.runtime().env.MODE == "a"`},
		{"a time in the object", clean, `V if time.parse_rfc3339_ns(input.review.object.metadata.creationTimestamp) < 1`},
	})
	wantVerdicts(t, "forge", []form{{"clock", undecidable, `V if time.weekday(time.now_ns()) == "Friday"`}})
}

func TestDeepChainsOfHelpersAreFollowed(t *testing.T) {
	// Each helper calls the next twice, so following every call anew would never end.
	text := "V if f0(input.review)\n"
	const depth = 200
	for i := range depth {
		text += fmt.Sprintf("f%d(x) if { f%[2]d(x); f%[2]d(x) }\n", i, i+1)
	}
	wantVerdict(t, rule("cluster", "", text+fmt.Sprintf("f%d(x) if x.userInfo", depth)), requester)
	wantVerdict(t, rule("cluster", "", text+fmt.Sprintf("f%d(x) if x.object.spec", depth)), clean)
}
