package helm

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/yamldoc"
)

var sourceComment = regexp.MustCompile(`(?m)^# Source: [^/\n]+/(.+)$`)

// printedObject is an object of helm's output, and the template that made it.
type printedObject struct {
	value    map[string]any
	template string
}

// objects runs helm, and reads what it printed.
func (r Runner) objects(ctx context.Context, c *chart, release Release) (printed []printedObject, err error) {
	output, err := r.run(ctx, c, release)
	if err != nil {
		return nil, err
	}
	text, err := yamldoc.Text(output)
	if err != nil {
		return nil, fmt.Errorf("the chart's output: %w", err)
	}
	var template string
	for _, part := range yamldoc.Split(text) {
		if found := sourceComment.FindSubmatch(part.Text); found != nil {
			template = string(found[1])
		}
		objects, err := parsePart(part)
		if err != nil {
			return nil, fmt.Errorf("the output of %s: %w", template, err)
		}
		for _, object := range objects {
			if !release.SkipTests || !isTest(object) {
				printed = append(printed, printedObject{object, template})
			}
		}
	}
	return printed, nil
}

// Hook gives the events at which Helm applies an object apart from the rest, or "".
func Hook(object map[string]any) string {
	return nested.Text(object, "metadata", "annotations", "helm.sh/hook")
}

// isTest is narrower than helm's --skip-tests, which also drops a test that runs at install.
func isTest(object map[string]any) bool {
	return (Hook(object) == "test" || Hook(object) == "test-success") &&
		nested.Get(object, "metadata", "annotations", "argocd.argoproj.io/hook") == nil
}

// parsePart reads a document as Helm does. Published charts often set a key twice, and there the last one wins.
func parsePart(part yamldoc.Part) (objects []map[string]any, err error) {
	var value any
	data, err := yaml.YAMLToJSON(part.Text)
	if err == nil {
		err = kubejson.Unmarshal(data, &value)
	}
	if err != nil || value == nil {
		return nil, err
	}
	objects = rendered.Flatten(nested.Map(value))
	for _, object := range objects {
		if nested.Text(object, "kind") == "" {
			return nil, errors.New("a document has no kind")
		}
	}
	return objects, nil
}
