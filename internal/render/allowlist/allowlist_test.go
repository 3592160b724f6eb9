package allowlist

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
)

func TestTheBlockKeepsWhatIsSetAndAllowsWhatWasAskedFor(t *testing.T) {
	var gaps []rendered.Gap
	for setting, urls := range map[string][]string{
		remote.ChartsSetting: {
			"oci://ghcr.example/acme/helm/web", "oci://ghcr.example/acme/db", "oci://ghcr.example/other/db", "https://charts.example/stable/",
			"https://ghcr.example/pages", "https://${HOST}/charts", "https://odd.example/a,b#c",
		},
		remote.BasesSetting:   {"https://raw.example/acme/operator/v1/install.yaml", "https://git.example/group/sub/bases"},
		remote.SourcesSetting: {"oci://ghcr.example/acme/apps/web", "s3://bucket/name"},
		"":                    {"https://failed.example"},
	} {
		for _, url := range urls {
			gaps = append(gaps, rendered.Gap{Fetch: rendered.Fetch{URL: url, Setting: setting}})
		}
	}
	want := bundles.RenderSettings{
		Strict: true, Mirrors: map[string]string{"https://a.example": "https://b.example"}, Artifacts: []bundles.Artifact{{URL: "oci://r.example/x", Path: "1"}},
		ChartRepositories: []string{"https://kept.example"},
	}
	extended, added := Extend(want, gaps)
	want.ChartRepositories = []string{
		"https://charts.example/stable", "https://ghcr.example/pages", "oci://ghcr.example/acme", "oci://ghcr.example/other",
		"https://kept.example", "https://odd.example/a,b#c",
	}
	want.Bases, want.Sources = []string{"https://git.example/group/sub/bases", "https://raw.example/acme/operator"}, []string{"oci://ghcr.example/acme/apps"}

	var got struct{ Render bundles.RenderSettings }
	if err := yaml.UnmarshalStrict([]byte(Block(extended)), &got); err != nil || !added {
		t.Fatalf("added is %v, and the error %v", added, err)
	}
	if diff := cmp.Diff(want, got.Render); diff != "" {
		t.Errorf("%s\n%s", Block(extended), diff)
	}
	if _, added := Extend(got.Render, gaps); added {
		t.Error("the block did not allow all that was asked for")
	}
}

func TestScalar(t *testing.T) {
	for text, want := range map[string]string{"clusters/prod": "clusters/prod", ".": ".", "no": `"no"`, "1.10": `"1.10"`, "*": `"*"`, "a\nstrict: false": `"a\nstrict: false"`} {
		if got := Scalar(text); got != want {
			t.Errorf("Scalar(%q) = %s, want %s", text, got, want)
		}
	}
}
