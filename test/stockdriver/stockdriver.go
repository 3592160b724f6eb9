// Package stockdriver runs Gatekeeper policies on the constraint framework's
// own Rego driver. It is the oracle in tests and the baseline in benchmarks.
//
// Every Constraint applies to every review: spec.match is not looked at.
package stockdriver

import (
	"context"
	"slices"

	templatesv1 "github.com/open-policy-agent/frameworks/constraint/pkg/apis/templates/v1"
	"github.com/open-policy-agent/frameworks/constraint/pkg/client"
	"github.com/open-policy-agent/frameworks/constraint/pkg/client/drivers/rego"
	"github.com/open-policy-agent/frameworks/constraint/pkg/core/constraints"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Driver holds templates, their Constraints and an inventory.
type Driver struct{ client *client.Client }

// New loads ConstraintTemplates and Constraints, in any order.
func New(ctx context.Context, objects []map[string]any) (*Driver, error) {
	driver, err := rego.New()
	if err != nil {
		return nil, err
	}
	c, err := client.NewClient(client.Targets(target{}), client.Driver(driver), client.EnforcementPoints("gator.gatekeeper.sh"))
	if err != nil {
		return nil, err
	}
	var later []map[string]any
	for _, o := range objects {
		if o["kind"] != "ConstraintTemplate" {
			later = append(later, o)
		} else if err := addTemplate(ctx, c, o); err != nil {
			return nil, err
		}
	}
	for _, o := range later {
		if _, err := c.AddConstraint(ctx, &unstructured.Unstructured{Object: o}); err != nil {
			return nil, err
		}
	}
	return &Driver{c}, nil
}

func addTemplate(ctx context.Context, c *client.Client, object map[string]any) error {
	var versioned templatesv1.ConstraintTemplate
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, &versioned); err != nil {
		return err
	}
	template, err := versioned.ToVersionless()
	if err == nil {
		_, err = c.AddTemplate(ctx, template)
	}
	return err
}

// Put stores an object at a path under data.inventory.
func (d *Driver) Put(ctx context.Context, path []string, object map[string]any) error {
	_, err := d.client.AddData(ctx, stored{path, object})
	return err
}

// Review returns "constraint: message" for each violation, sorted. The request becomes input.review.
func (d *Driver) Review(ctx context.Context, request map[string]any) ([]string, error) {
	responses, err := d.client.Review(ctx, request)
	if err != nil {
		return nil, err
	}
	var found []string
	for _, r := range responses.Results() {
		found = append(found, r.Constraint.GetName()+": "+r.Msg)
	}
	slices.Sort(found)
	return found, nil
}

type stored struct {
	path   []string
	object map[string]any
}

type target struct{}

func (target) GetName() string { return "admission.k8s.gatekeeper.sh" }

func (target) MatchSchema() apiextensions.JSONSchemaProps {
	return apiextensions.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
}

func (target) ProcessData(data any) (bool, []string, any, error) {
	s, ok := data.(stored)
	return ok, s.path, s.object, nil
}

func (target) HandleReview(review any) (bool, any, error)          { return true, review, nil }
func (target) ValidateConstraint(*unstructured.Unstructured) error { return nil }
func (target) Match(any) (bool, error)                             { return true, nil }

func (target) ToMatcher(*unstructured.Unstructured) (constraints.Matcher, error) {
	return target{}, nil
}
