package check

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/yamldoc"
	"github.com/remit/remit/rego"
)

func compile(t testing.TB, policy fs.FS) *bundles.Bundle {
	t.Helper()
	compiled, lint := bundles.Compile(policy)
	if compiled == nil {
		t.Fatal(report.Problems("", lint.Problems))
	}
	return compiled.Bundle(bundles.GateCluster)
}

func checkBytes(t testing.TB, bundle *bundles.Bundle, raw []byte) *report.Result {
	t.Helper()
	result, err := Files(t.Context(), bundle, []string{"-"}, Options{Options: manifests.Options{Stdin: bytes.NewReader(raw)}})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// savedAs gives a file as it is, and as other tools would save it.
func savedAs(t *testing.T, raw []byte) map[string][]byte {
	t.Helper()
	text, err := yamldoc.Text(raw)
	if err != nil {
		t.Fatal(err)
	}
	windows := bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	powerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(windows)
	if err != nil {
		t.Fatal(err)
	}
	return map[string][]byte{
		"as it is": raw, "crlf and bom": append([]byte("\uFEFF"), windows...), "utf-16": powerShell, "no last newline": bytes.TrimRight(text, "\n"),
	}
}

// The files are model-labelled: a line marked "# want" gets one finding, and
// one named undecided-* cannot be checked.
func TestManifestsAsPeopleSaveThem(t *testing.T) {
	bundle := compile(t, os.DirFS("testdata/policy"))
	causes := map[string]string{
		"undecided-empty.yaml":         "no Kubernetes objects found",
		"undecided-values.yaml":        "no Kubernetes objects found",
		"undecided-tab-indent.yaml":    ":6:1: invalid YAML: a tab is used for indentation",
		"undecided-duplicate-key.yaml": `:6:3: duplicate key "hostNetwork"`,
	}
	entries, err := os.ReadDir("testdata/manifests")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		raw, err := os.ReadFile(filepath.Join("testdata/manifests", entry.Name()))
		if err != nil {
			t.Fatal(err)
		}
		var want []int
		for i, line := range strings.Split(string(raw), "\n") {
			if strings.Contains(line, "# want") {
				want = append(want, i+1)
			}
		}
		for form, data := range savedAs(t, raw) {
			t.Run(entry.Name()+"/"+form, func(t *testing.T) {
				result := checkBytes(t, bundle, data)
				var got []int
				for _, f := range result.Findings {
					got = append(got, f.Line)
				}
				if !cmp.Equal(want, got) || result.Refused() != (want != nil) {
					t.Errorf("findings on lines %v, want %v", got, want)
				}
				cause, undecided := causes[entry.Name()]
				if result.Undecided() != undecided || !strings.Contains(fmt.Sprint(result.Faults), cause) {
					t.Errorf("faults = %v, want %q", result.Faults, cause)
				}
			})
		}
	}
}

func TestEachSetIsItsOwnInventory(t *testing.T) {
	read := manifests.Parse("f.yaml", []byte(`[
{apiVersion: v1, kind: Namespace, metadata: {name: shop}},
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p, namespace: shop}, spec: {podSelector: {}}}]`))
	items := rendered.Plain(read.Items)
	result, err := Run(t.Context(), compile(t, rego.Policy), []*rendered.Cluster{
		{Name: "together", Objects: items},
		{Name: "alone", Objects: items[:1]},
		{Name: "in context", Objects: items[:1], Context: items[1:]},
	}, time.Time{}, false)
	if err != nil {
		t.Fatal(err)
	}
	if f := result.Findings; result.Checked != 4 || len(f) != 1 || f[0].Cluster != "alone" || f[0].Rule != "namespace-network-policy" || f[0].Line != 2 {
		t.Errorf("checked %d, found %+v", result.Checked, f)
	}
}

func TestRenderedItems(t *testing.T) {
	pod := manifests.Parse("f", pods(1)).Items[0].Object
	result, err := Run(t.Context(), compile(t, os.DirFS("testdata/policy")), []*rendered.Cluster{{Objects: []*rendered.Object{
		{Value: pod, File: "base.yaml", Locate: func(path ...string) diag.Position { return diag.Position{File: "patch.yaml", Line: len(path)} }},
		{Value: pod, Unknown: [][]string{{"spec", "hostNetwork"}}, File: "base.yaml"},
	}}}, time.Time{}, false)
	if err != nil {
		t.Fatal(err)
	}
	if f := result.Findings; len(f) != 1 || f[0].Position.String() != "patch.yaml:2" || f[0].Message != "hostNetwork is true" {
		t.Errorf("findings = %+v", f)
	}
	if len(result.Unchecked) != 1 || !result.Undecided() {
		t.Errorf("an unknown value passed: %+v", result)
	}
}

func pods(n int) []byte {
	var b bytes.Buffer
	for i := range n {
		fmt.Fprintf(&b, "apiVersion: v1\nkind: Pod\nmetadata: {name: p%d}\nspec: {hostNetwork: %v, containers: [{name: c, image: i%[1]d}]}\n---\n", i, i%2 == 0)
	}
	return b.Bytes()
}

func TestFindingsKeepTheInputsOrder(t *testing.T) {
	result := checkBytes(t, compile(t, os.DirFS("testdata/policy")), pods(400))
	if len(result.Findings) != 200 || len(result.Passed) != 200 {
		t.Fatalf("%d findings and %d passes, want 200 of each", len(result.Findings), len(result.Passed))
	}
	for i, f := range result.Findings {
		if f.Object.Name != fmt.Sprint("p", 2*i) || f.Line != 10*i+4 {
			t.Fatalf("finding %d is %+v", i, f)
		}
	}
}

func TestCancelledRunIsNoPass(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Run(ctx, compile(t, os.DirFS("testdata/policy")), []*rendered.Cluster{{Objects: rendered.Plain(manifests.Parse("f", pods(2)).Items)}}, time.Time{}, false)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("err = %v", err)
	}
}

func BenchmarkFiles(b *testing.B) {
	bundle, raw := compile(b, os.DirFS("testdata/policy")), pods(2000)
	b.ReportAllocs()
	for b.Loop() {
		checkBytes(b, bundle, raw)
	}
}

func TestDefaultNamespace(t *testing.T) {
	load := func(namespace string) (*Input, error) {
		return Load(t.Context(), bundles.Settings{}, []string{"-"}, Options{Namespace: namespace, Options: manifests.Options{Stdin: strings.NewReader(`[
{apiVersion: v1, kind: Pod},
{apiVersion: v1, kind: Pod, metadata: {namespace: own}},
{apiVersion: v1, kind: Namespace},
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role},
{apiVersion: cert-manager.io/v1, kind: ClusterIssuer},
{apiVersion: x.example/v1, kind: Tenant},
{apiVersion: x.example/v1, kind: Widget},
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: x.example, scope: Cluster, names: {kind: Tenant}}}]`)}})
	}
	if _, err := load("Shop"); err == nil {
		t.Error("an invalid name was taken")
	}
	in, err := load("shop")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, item := range in.Sets[0].Objects {
		got = append(got, item.Value.Ref().Namespace)
	}
	if diff := cmp.Diff([]string{"shop", "own", "", "shop", "", "", "shop", ""}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
