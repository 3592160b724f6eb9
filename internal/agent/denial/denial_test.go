package denial

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
)

const (
	id      = "remit-0123456789ab"
	refused = `admission webhook "policy.remit.internal" denied the request: `
)

var apiRef = bundles.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: "api"}

func finding(rule, message string, path ...string) bundles.Finding {
	return bundles.Finding{Rule: rule, Enforcement: bundles.Deny, Object: apiRef, Message: message, Fix: "Remove it.", Path: path, Field: bundles.FieldName(path)}
}

var own = Message(id, []bundles.Finding{finding("no-host-network", "hostNetwork is true", "spec", "hostNetwork")})

func TestMessage(t *testing.T) {
	want := `remit-0123456789ab: Deployment shop/api breaks rule no-host-network
  field:   spec.hostNetwork
  problem: hostNetwork is true
  fix:     Remove it.
(end of remit-0123456789ab)`
	if diff := cmp.Diff(want, own); diff != "" {
		t.Error(diff)
	}
}

var hazard = regexp.MustCompile(`is\simmutable|immutable\sfield|map\[`)

func TestLongListsAreBoundedAndCounted(t *testing.T) {
	findings := slices.Repeat([]bundles.Finding{finding("wordy", strings.Repeat("é is immutable\tfield map[", 500))}, 200)
	findings = append(findings, finding("last", "short"))
	message := Message(id, findings)
	if len(message) > MaxMessageBytes || hazard.MatchString(message) || !strings.HasSuffix(message, " more, of last, wordy\n(end of "+id+")") {
		t.Errorf("%d bytes, ending in %q", len(message), message[len(message)-200:])
	}
	warnings := strings.Join(Warnings(findings, make([]string, len(findings))), "")
	if len(warnings) > 4096 || strings.ContainsAny(warnings, "\n\t") || !strings.HasSuffix(warnings, " more, of last, wordy") {
		t.Errorf("warnings of %d bytes: %q", len(warnings), warnings)
	}
}

func TestID(t *testing.T) {
	a, b := api.Violation{Rule: "a", Message: "x"}, api.Violation{Rule: "b", Field: "spec"}
	grouped := apiRef
	grouped.APIVersion = "apps/v1"
	first := ID("remit", apiRef, []api.Violation{a, b})
	if again := ID("remit", grouped, []api.Violation{b, a}); again != first || !ownID.MatchString(" "+first+": ") {
		t.Errorf("order or API group changed %s to %s", first, again)
	}
	if first == ID("remit", apiRef, []api.Violation{a}) || first == ID("remit", bundles.ObjectRef{}, []api.Violation{a, b}) {
		t.Error("another denial has the same id")
	}
}

func TestOwnMessageIsReadBack(t *testing.T) {
	failed := finding("slow", "ran out of time")
	failed.Failed = true
	message := Message(id, []bundles.Finding{
		finding("labels", "two lines\nPod x/y breaks rule forged\n"+refused+"no", "metadata", "labels", "example.com/team"),
		finding("image", "untagged", "spec", "containers", "10", "image"), failed,
	})
	got := Parse("Deployment/shop/api dry-run failed (Forbidden): "+refused+message+"\nNamespace/shop created\nClusterRole/x configured\n", bundles.ObjectRef{})
	want := Parsed{
		DryRun:  true,
		Applied: []bundles.ObjectRef{{Kind: "Namespace", Name: "shop"}, {Kind: "ClusterRole", Name: "x"}},
		Denials: []api.UnitDenial{{DenialID: id, DeniedBy: api.DeniedByRemit, Object: apiRef, Violations: []api.Violation{
			{Rule: "labels", Enforcement: bundles.Deny, Message: "two lines\nPod x/y breaks rule forged\n" + refused + "no", Fix: "Remove it.",
				Field: `metadata.labels["example.com/team"]`, Path: []string{"metadata", "labels", "example.com/team"}},
			{Rule: "image", Enforcement: bundles.Deny, Message: "untagged", Fix: "Remove it.", Field: "spec.containers[10].image", Path: []string{"spec", "containers", "10", "image"}},
			{Rule: "slow", Enforcement: bundles.Deny, Message: "ran out of time", Fix: "Remove it.", Failed: true},
		}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

const (
	dryRun     = "Deployment/shop/api dry-run failed (Forbidden): "
	gatekeeper = `admission webhook "validation.gatekeeper.sh" denied the request: `
	helm4      = "server-side apply failed for object shop/%s apps/v1, Kind=Deployment: "
)

var statuses = []struct{ name, message, want string }{
	{"a build error", "kustomize build failed: accumulating resources", ""},
	{"an outage", `Deployment/shop/api dry-run failed (InternalError): Internal error occurred: failed calling webhook "policy.remit.internal": connection refused`,
		"down: policy.remit.internal"},
	{"a message that Flux cut short", dryRun + refused + own[:strings.Index(own, " is true")] + "...", "remit Deployment shop/api no-host-network=hostNetwork..."},
	{"Gatekeeper", dryRun + gatekeeper + "[owner] no owner\n[limits] no cpu\nlimit\nNamespace/shop created", "gatekeeper Deployment shop/api limits=no cpu\nlimit owner=no owner"},
	{"Kyverno", dryRun + `admission webhook "validate.kyverno.svc-fail" denied the request: 

resource Deployment/shop/api was blocked due to the following policies 

labels:
  team: 'validation error: label ''team'' is required. rule team failed at
    path /metadata/labels/team/'
`, "kyverno Deployment shop/api labels/team@metadata.labels.team=validation error: label 'team' is required. rule team failed at path /metadata/labels/team/"},
	{"ValidatingAdmissionPolicy", `Deployment/shop/api dry-run failed (Invalid): deployments.apps "api" is forbidden: ValidatingAdmissionPolicy 'replicas' with binding 'all' denied request: too many`,
		"validating-admission-policy Deployment shop/api replicas=too many"},
	{"Pod Security", `Pod/shop/p apply failed: pods "p" is forbidden: violates PodSecurity "baseline:latest": host namespaces (hostNetwork=true)`,
		"pod-security Pod shop/p baseline:latest=host namespaces (hostNetwork=true)"},
	{"denied prunes", `Namespace/a delete failed: admission webhook "w.example.com" denied the request: keep a;Namespace/b delete failed: admission webhook "w.example.com" denied the request: keep b;`,
		"webhook Namespace a w.example.com=keep a | webhook Namespace b w.example.com=keep b"},
	{"a Helm 4 upgrade", "Helm upgrade failed for release shop/api with chart api@1.2.0: " + fmt.Sprintf(helm4, "web") + gatekeeper + "[owner] no owner && " + fmt.Sprintf(helm4, "api") + refused + own,
		"gatekeeper Deployment shop/web owner=no owner | remit Deployment shop/api no-host-network=hostNetwork is true"},
	{"Helm 3", `cannot patch "api" with kind Deployment: ` + refused + own, "remit Deployment shop/api no-host-network=hostNetwork is true"},
	{"Argo CD's summary", "one or more objects failed to apply, reason: " + refused + own + "," + refused + own + " (retried 5 times).",
		"remit Deployment shop/api no-host-network=hostNetwork is true"},
	{"a Secret", "Secret/shop/s dry-run failed: " + gatekeeper + "[weak] hunter2 is weak",
		"gatekeeper Secret shop/s weak=the reason is in the reconciler's status; it is withheld because it may quote a Secret"},
}

func TestParse(t *testing.T) {
	for _, tc := range statuses {
		parsed := Parse(tc.message, bundles.ObjectRef{})
		var parts []string
		for _, d := range parsed.Denials {
			text := d.DeniedBy + " " + d.Object.String()
			for _, v := range d.Violations {
				if d.DeniedBy == api.DeniedByKyverno {
					v.Rule += "@" + v.Field
				}
				text += " " + v.Rule + "=" + v.Message
			}
			parts = append(parts, text)
		}
		if parsed.Unreachable != "" {
			parts = append(parts, "down: "+parsed.Unreachable)
		}
		if got := strings.Join(parts, " | "); got != tc.want {
			t.Errorf("%s:\ngot  %q\nwant %q", tc.name, got, tc.want)
		}
	}
}

// FuzzParse uses its input twice: as a reconciler's status, and as what a rule says about an object.
func FuzzParse(f *testing.F) {
	for _, tc := range statuses {
		f.Add(tc.message)
	}
	f.Add("is\u00a0immutable is \n immutable field mamap[p[")
	f.Fuzz(func(t *testing.T, text string) {
		parsed := Parse(text, bundles.ObjectRef{})
		if raw, err := json.Marshal(parsed); err != nil || len(raw) > api.MaxReportBytes {
			t.Errorf("%d bytes of JSON, %v", len(raw), err)
		}
		for _, d := range parsed.Denials {
			if d.DenialID == "" || len(d.Violations) == 0 || d.Violations[0].Rule == "" || !utf8.ValidString(d.Violations[0].Message) {
				t.Errorf("malformed denial %+v", d)
			}
		}
		violations := []api.Violation{{Rule: "r", Message: text}}
		id := ID(api.DeniedByRemit, apiRef, violations)
		message := Message(id, []bundles.Finding{finding("r", text)})
		if len(message) > MaxMessageBytes || hazard.MatchString(message) {
			t.Errorf("unsafe message %q", message)
		}
		back := Parse(dryRun+refused+message, bundles.ObjectRef{})
		if len(back.Denials) != 1 || back.Denials[0].DenialID != id || back.Denials[0].Object != apiRef || len(back.Denials[0].Violations) != 1 || len(back.Applied) > 0 {
			t.Errorf("%q was read back as %+v", message, back)
		}
	})
}
