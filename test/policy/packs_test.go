package policy

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/packs"
	"github.com/remit/remit/internal/policytest"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/rego"
)

func allPacks(t *testing.T) []*packs.Pack {
	t.Helper()
	all, err := packs.All()
	if err != nil || len(all) == 0 {
		t.Fatalf("got %d packs: %v", len(all), err)
	}
	return all
}

// policyOf gives a policy that holds only these packs and settings.
func policyOf(settings string, chosen ...*packs.Pack) fstest.MapFS {
	policy := fstest.MapFS{"remit.yaml": {Data: []byte(settings)}}
	for _, pack := range chosen {
		for name, content := range pack.Files {
			policy[name] = &fstest.MapFile{Data: content}
		}
	}
	return policy
}

func clusterBundle(t *testing.T, settings string, names ...string) *bundles.Bundle {
	t.Helper()
	chosen, err := packs.Named(names...)
	if err != nil {
		t.Fatal(err)
	}
	policy, lint := bundles.Compile(policyOf(settings, chosen...))
	if policy == nil {
		t.Fatal(report.Problems("", lint.Problems))
	}
	return policy.Bundle(bundles.GateCluster)
}

func TestEachPackPassesAloneWithItsExampleSettings(t *testing.T) {
	for _, pack := range allPacks(t) {
		t.Run(pack.Name, func(t *testing.T) {
			t.Parallel()
			settings := "rules:\n"
			for _, rule := range pack.Rules {
				if len(rule.Setup) > 0 {
					settings += rule.SetupYAML()
				}
				fixtures, _ := fs.Glob(policyOf("", pack), path.Join(rule.Gate, strings.ReplaceAll(rule.ID, "-", "_"), "*.yaml"))
				if len(fixtures) == 0 || len(rule.Parameters.Properties) == 0 {
					t.Errorf("%s needs fixtures and parameters", rule.ID)
				}
			}
			outcome := policytest.Run(t.Context(), policyOf(settings, pack), policytest.Options{})
			if !outcome.Passed() || len(outcome.Report.Problems) > 0 || len(outcome.Tests) == 0 {
				var text strings.Builder
				err := outcome.Printable(pack.Name).Write(&text, report.Text)
				t.Errorf("want passing tests and not one warning, got (%v):\n%s", err, &text)
			}
		})
	}
}

// The released helpers differ from today's, and remit add keeps them.
func TestPacksFitThePoliciesThatInitWrites(t *testing.T) {
	for name, start := range map[string]fs.FS{"today": rego.Policy, "released": os.DirFS("../compat/testdata/policy")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.CopyFS(dir, start); err != nil {
				t.Fatal(err)
			}
			plan, err := packs.NewPlan(dir, allPacks(t), false)
			if err == nil {
				err = plan.Apply()
			}
			if err != nil {
				t.Fatal(err)
			}
			if outcome := policytest.Run(t.Context(), os.DirFS(dir), policytest.Options{}); !outcome.Passed() {
				var text strings.Builder
				err := outcome.Printable(name).Write(&text, report.Text)
				t.Errorf("%v\n%s", err, &text)
			}
		})
	}
}

// A rule that could read these would be "not checked" wherever one holds a variable.
func TestPacksReadNoMoreThanTheyNeed(t *testing.T) {
	for _, rule := range clusterBundle(t, "", "pod-security-baseline", "pod-security-restricted", "workloads", "rbac", "signed-sources").Rules() {
		for _, field := range []string{
			"spec/containers/0/env/0/value", "spec/containers/0/resources/limits/memory", "spec/containers/0/args/0",
			"spec/containers/0/livenessProbe/httpGet/path", "spec/containers/0/securityContext/runAsGroup",
			"spec/volumes/0/configMap/name", "spec/securityContext/fsGroup", "spec/values/host", "data/key",
			"spec/template/spec/containers/0/image",
		} {
			if rule.Reads(append([]string{"input", "review", "object"}, strings.Split(field, "/")...)...) {
				t.Errorf("%s can read %s", rule.ID, field)
			}
		}
		if _, open := rule.InventoryKinds(); open {
			t.Errorf("%s reads the inventory without naming a kind, so an agent could not run it", rule.ID)
		}
	}
}

func referencePage(pack *packs.Pack, rule packs.Rule) string {
	var page strings.Builder
	fmt.Fprintf(&page, "<!-- Made from the rule's METADATA by: UPDATE_PAGES=1 go test ./test/policy -run ReferencePages -->\n# %s\n\n", rule.ID)
	fmt.Fprintf(&page, "**%s.**\n\n%s\n\n", rule.Title, escapeStars(rule.Description))
	fmt.Fprintf(&page, "- **Pack:** [`%s`](../packs.md)\n- **Gate:** %s\n", pack.Name, rule.Gate)
	if len(rule.Kinds) > 0 {
		fmt.Fprintf(&page, "- **Judges:** `%s`\n", strings.Join(rule.Kinds, "`, `"))
	}
	fmt.Fprintf(&page, "- **Fix:** %s\n\n| Parameter | Default | Meaning |\n|---|---|---|\n", rule.Fix)
	for _, name := range slices.Sorted(maps.Keys(rule.Parameters.Properties)) {
		parameter := rule.Parameters.Properties[name]
		meaning := escapeStars(parameter.Description)
		if choices := parameter.Items.Enum; len(choices) > 0 {
			meaning += " Any of `" + strings.Join(choices, "`, `") + "`."
		}
		fmt.Fprintf(&page, "| `%s` | `%s` | %s |\n", name, strings.ReplaceAll(string(parameter.Default), `,"`, `, "`), meaning)
	}
	if len(rule.Setup) > 0 {
		fmt.Fprintf(&page, "\nThe rule refuses nothing until `remit.yaml` gives it parameters, for example:\n\n```yaml\nrules:\n%s```\n", rule.SetupYAML())
	}
	return page.String()
}

func escapeStars(text string) string { return strings.ReplaceAll(text, "*", `\*`) }

func TestReferencePagesSayWhatTheMetadataDoes(t *testing.T) {
	const dir = "../../docs/packs"
	index, err := os.ReadFile(dir + ".md")
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{}
	for _, pack := range allPacks(t) {
		for _, rule := range pack.Rules {
			want[rule.ID+".md"] = referencePage(pack, rule)
			if !strings.Contains(string(index), "(packs/"+rule.ID+".md)") {
				t.Errorf("docs/packs.md has no link to the page of %s", rule.ID)
			}
		}
	}
	if os.Getenv("UPDATE_PAGES") != "" {
		for name, page := range want {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(page), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	got := map[string]string{}
	names, _ := fs.Glob(os.DirFS(dir), "*")
	for _, name := range names {
		page, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		got[name] = string(page)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("run this test with UPDATE_PAGES=1 (-want +got):\n%s", diff)
	}
}

func TestTheAgentMayReadWhatThePacksNeed(t *testing.T) {
	var grants []rbacv1.PolicyRule
	for _, file := range []string{"../../deploy/agent/rbac.yaml", "../../deploy/packs/rbac.yaml"} {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			var role rbacv1.ClusterRole
			if err := yaml.Unmarshal([]byte(document), &role); err != nil {
				t.Fatal(err)
			}
			if role.Kind == "ClusterRole" {
				grants = append(grants, role.Rules...)
			}
		}
	}
	want := func(rule, verb, kind string) {
		resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: path.Base(kind)})
		if !slices.ContainsFunc(grants, func(grant rbacv1.PolicyRule) bool {
			return slices.Contains(grant.Resources, resource.Resource) && slices.Contains(grant.Verbs, verb)
		}) {
			t.Errorf("%s needs to %s %s", rule, verb, resource.Resource)
		}
	}
	for _, rule := range clusterBundle(t, "", "pod-security-restricted", "workloads", "rbac", "signed-sources").Rules() {
		for _, kind := range rule.AuditKinds {
			want(rule.ID, "list", kind)
		}
		watched, _ := rule.InventoryKinds()
		for _, ref := range watched {
			want(rule.ID, "list", ref.Kind)
			want(rule.ID, "watch", ref.Kind)
		}
		if rule.ID == "removed-apis" && len(rule.Admission.Kinds)+len(rule.AuditKinds) > 0 {
			t.Errorf("%s would run in the cluster", rule.ID)
		}
	}
}

func TestTheSettingsOfTheManualWork(t *testing.T) {
	page, err := os.ReadFile("../../docs/packs.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```yaml\nrules:\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(examples) == 0 {
		t.Fatal("the page has no settings")
	}
	settings := "rules:\n"
	for _, example := range examples {
		settings += example[1]
	}
	clusterBundle(t, settings, "gitops", "pod-security-restricted")
}
