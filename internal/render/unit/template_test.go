package unit_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/unit"
)

func TestATemplateIsHermeticAndBounded(t *testing.T) {
	data := map[string]any{"name": "web", "ports": []any{map[string]any{"port": 80}}}
	got, err := unit.Execute(unit.NewTemplate(), `{{ $_ := set (first .ports) "port" 1 }}{{ upper .name }}`, data)
	if got != "WEB" || err != nil || data["ports"].([]any)[0].(map[string]any)["port"] != 80 {
		t.Errorf("got %q and %v, and the data is now %v", got, err, data)
	}
	if _, err := unit.Execute(unit.NewTemplate(), `{{ env "HOME" }}`, data); !errors.Is(err, unit.ErrFunction) {
		t.Errorf("reading the environment gave %v", err)
	}
	if _, err := unit.Execute(unit.NewTemplate(), `{{ repeat 2000000 "x" }}`, data); err == nil || !strings.Contains(err.Error(), "more than 1 MiB") {
		t.Errorf("a huge output gave %v", err)
	}
}

func TestAFieldComesFromTheParameterThatItsTemplateNames(t *testing.T) {
	layer := func(file string, data map[string]any) unit.Parameters {
		return unit.Written(helm.Layer{Data: data, Locate: func(...string) rendered.Position { return rendered.Position{File: file} }})
	}
	p := layer("above.yaml", map[string]any{"other": "8Gi"}).Over(layer("below.yaml", map[string]any{"memory": "8Gi"}))
	for template, want := range map[string]string{"{{ .memory }}": "below.yaml", "{{ .other }}": "above.yaml", "8Gi": ""} {
		if at, _ := p.Origin("8Gi", template); at.File != want {
			t.Errorf("%s comes from %q, want %q", template, at.File, want)
		}
	}
}
