package policy

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
)

var generatedPods = flag.Int("pods", 1000, "how many generated Pods to compare with Kubernetes' Pod Security evaluator")

const newestMinor = 37

// podSecurity puts a Pod to the packs and to Kubernetes' own evaluator.
type podSecurity struct {
	// bundle has a cluster for each level and version, named like baseline-v1.31.
	bundle *bundles.Bundle
	theirs policy.Evaluator
}

func newPodSecurity(t *testing.T) podSecurity {
	t.Helper()
	clusters, rules := "clusters:\n", "rules:\n"
	for _, level := range []string{"baseline", "restricted"} {
		rules += fmt.Sprintf("  pod-security-%s:\n    enforcement: 'off'\n    overrides:\n", level)
		rules += fmt.Sprintf("      - {clusters: [%s-latest], enforcement: deny}\n", level)
		clusters += fmt.Sprintf("  - name: %s-latest\n", level)
		for minor := range newestMinor + 1 {
			clusters += fmt.Sprintf("  - name: %s-v1.%d\n", level, minor)
			rules += fmt.Sprintf("      - {clusters: [%s-v1.%d], enforcement: deny, parameters: {version: v1.%[2]d}}\n", level, minor)
		}
	}
	// A result does not say which check gave it, so each check is made to put its name in the reason.
	checks := policy.DefaultChecks()
	for _, check := range checks {
		for i, version := range check.Versions {
			check.Versions[i].CheckPod = named(check.ID, version.CheckPod)
		}
	}
	theirs, err := policy.NewEvaluator(checks, nil)
	if err != nil {
		t.Fatal(err)
	}
	return podSecurity{clusterBundle(t, clusters+rules, "pod-security-baseline", "pod-security-restricted"), theirs}
}

func named(id policy.CheckID, check policy.CheckPodFn) policy.CheckPodFn {
	return func(metadata *metav1.ObjectMeta, spec *corev1.PodSpec) policy.CheckResult {
		result := check(metadata, spec)
		result.ForbiddenReason = string(id)
		return result
	}
}

var checkName = regexp.MustCompile(`\((\w+)\)$`)

// compare wants the same checks to fail in both, and returns them.
func (p podSecurity) compare(t *testing.T, name, level, version string, manifest []byte) []string {
	t.Helper()
	var pod corev1.Pod
	var object bundles.Object
	parsed, err := api.ParseVersion(version)
	if err = errors.Join(err, yaml.UnmarshalStrict(manifest, &pod), yaml.Unmarshal(manifest, &object)); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	// The API server fills in this default before admission, and the fixtures rely on it.
	for i, volume := range pod.Spec.Volumes {
		if volume.VolumeSource == (corev1.VolumeSource{}) {
			pod.Spec.Volumes[i].EmptyDir = &corev1.EmptyDirVolumeSource{}
		}
	}
	var want, got []string
	for _, result := range p.theirs.EvaluatePod(api.LevelVersion{Level: api.Level(level), Version: parsed}, &pod.ObjectMeta, &pod.Spec) {
		if !result.Allowed {
			want = append(want, result.ForbiddenReason)
		}
	}
	for _, finding := range p.bundle.Review(t.Context(), bundles.Review{Object: object, Cluster: level + "-" + version}).Findings {
		match := checkName.FindStringSubmatch(finding.Message)
		if match == nil || finding.Failed || len(finding.Path) == 0 {
			t.Fatalf("%s: %+v\n%s", name, finding, manifest)
		}
		got = append(got, match[1])
	}
	slices.Sort(want)
	slices.Sort(got)
	if got = slices.Compact(got); !slices.Equal(got, want) {
		t.Errorf("%s at %s %s fails %v, and in Kubernetes %v:\n%s", name, level, version, got, want, manifest)
	}
	return got
}

func TestPodSecurityAgreesOnKubernetesFixtures(t *testing.T) {
	t.Parallel()
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "k8s.io/pod-security-admission").Output()
	if err != nil {
		t.Fatal(err)
	}
	fixtures := os.DirFS(filepath.Join(strings.TrimSpace(string(module)), "test", "testdata"))
	names, err := fs.Glob(fixtures, "*/*/*/*.yaml")
	if err != nil || len(names) != 4537 {
		t.Fatalf("want the 4,537 fixtures that docs/packs.md counts, got %d: %v", len(names), err)
	}
	p := newPodSecurity(t)
	for _, name := range names {
		manifest, err := fs.ReadFile(fixtures, name)
		if err != nil {
			t.Fatal(err)
		}
		parts := strings.Split(name, "/")
		level, version, verdict := parts[0], parts[1], parts[2]
		if failed := p.compare(t, name, level, version, manifest); (verdict == "pass") != (len(failed) == 0) {
			t.Errorf("%s fails %v", name, failed)
		}
	}
}

func TestPodSecurityAgreesOnGeneratedPods(t *testing.T) {
	t.Parallel()
	p, random := newPodSecurity(t), rand.New(rand.NewPCG(3, 4))
	// These are the versions at which a check changes, and those just before.
	versions := []int{0, 7, 8, 18, 19, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37}
	failures, passes := map[string]int{}, 0
	for i := range *generatedPods {
		manifest, err := json.Marshal(podGenerator{random, []float64{0.02, 0.1, 0.4}[i%3]}.pod())
		if err != nil {
			t.Fatal(err)
		}
		version := "latest"
		if i%4 != 0 {
			version = fmt.Sprint("v1.", versions[random.IntN(len(versions))])
		}
		for _, level := range []string{"baseline", "restricted"} {
			failed := p.compare(t, fmt.Sprint("pod ", i), level, version, manifest)
			for _, check := range failed {
				failures[check]++
			}
			if len(failed) == 0 {
				passes++
			}
		}
	}
	for _, check := range policy.DefaultChecks() {
		if failures[string(check.ID)] == 0 {
			t.Errorf("no generated Pod fails %s", check.ID)
		}
	}
	if passes < *generatedPods/5 {
		t.Errorf("only %d comparisons were passes", passes)
	}
}
