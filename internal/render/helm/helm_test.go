package helm_test

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/test/rendertest"
)

func TestAPackedChart(t *testing.T) {
	sound := map[string]string{
		"web/Chart.yaml":         "{apiVersion: v2, name: web, version: 1.0.0}",
		"web/templates/map.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: packed}}",
	}
	for _, tc := range []struct {
		name, program string
		archive       []byte
		settings      []helm.Setting
		wantError     string
	}{
		{name: "is rendered", archive: rendertest.Pack(t, sound)},
		{name: "needs helm", archive: rendertest.Pack(t, sound), program: "no-such-helm", wantError: "needs the helm program"},
		{name: "must be an archive", archive: []byte("plain text"), wantError: "not an archive"},
		{name: "must be whole", archive: rendertest.Pack(t, sound)[:60], wantError: "read the chart's archive"},
		{name: "stays in its folder", archive: rendertest.Pack(t, map[string]string{"web/../../up": ""}), wantError: "outside its folder"},
		{
			name: "takes one file for each file parameter", archive: rendertest.Pack(t, sound),
			settings: []helm.Setting{{Flag: helm.SetFile, Name: "a=other.txt,b"}}, wantError: "holds = or a comma",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			runner := helm.Runner{Program: tc.program}
			if tc.program == "" {
				runner.Program = rendertest.StandIn(t)
			}
			files := tree.NewVirtual(map[string]tree.Content{"web.tgz": {Data: tc.archive}})
			product, err := runner.Template(t.Context(), files, helm.Release{Path: "web.tgz", Name: "web", Settings: tc.settings})
			if tc.wantError != "" {
				if err == nil || !strings.Contains(err.Error(), tc.wantError) {
					t.Errorf("got %v, want an error with %q", err, tc.wantError)
				}
				return
			}
			if err != nil || len(product.Drafts) != 1 || nested.Text(product.Drafts[0].Value, "metadata", "name") != "packed" {
				t.Errorf("got %v and %v, want the ConfigMap", product.Drafts, err)
			}
		})
	}
}
