package unit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
)

// Run renders the unit with the function for its kind. It then carries what was
// unknown about the unit into its objects, and takes secret values out of both them and the error.
func (s *Scope) Run(ctx context.Context, render func(context.Context, *Scope) error) error {
	s.Placeholders = s.noteUnknown()
	err := s.bringHome(render(ctx, s))
	for _, o := range s.Objects {
		o.MarkEncrypted()
		if len(s.Placeholders) > 0 {
			o.MarkUnknown(func(text string) bool {
				return slices.ContainsFunc(s.Placeholders, func(p string) bool { return strings.Contains(text, p) })
			})
		}
		s.mask(o)
	}
	if err == nil {
		return nil
	}
	fault := diag.AsFault(err)
	if len(s.Secrets) > 0 {
		fault.Message, fault.Cause = s.Secrets.Scrub(fault.Message), nil
	}
	if s.Partial && ctx.Err() == nil {
		s.Gap(nil, "all that it applies: it does not build without what is unknown ("+rendered.Failure{Fault: fault}.Error()+")", "")
		return nil
	}
	return fault
}

// noteUnknown reports the fields of the unit whose values are not in the repository, and gives what stands in for them.
func (s *Scope) noteUnknown() (placeholders []string) {
	var fields []string
	var first []string
	for _, path := range s.Unit.Unknown {
		// A variable passed down stays a variable, and is traced by substitution.
		passedDown := len(path) == 4 && path[1] == "postBuild" && path[2] == "substitute"
		if passedDown || len(path) > 0 && path[0] != "spec" {
			continue
		}
		if fields = append(fields, strings.Join(path, ".")); first == nil {
			first = path
		}
		placeholders = append(placeholders, rendered.Variable.FindAllString(nested.Text(map[string]any(s.Unit.Value), path...), -1)...)
	}
	if len(fields) > 0 {
		s.Partial = true
		gap := s.Gap(first, "the effect of "+strings.Join(slices.Compact(fields), ", ")+": the real value is not in the repository",
			"set the value in the repository, unencrypted")
		// A chart can branch on a value, whereas kustomize only copies it to fields, which are then marked unknown.
		gap.StandIn = s.Unit.Value["kind"] == "Kustomization"
	}
	return placeholders
}

func (s *Scope) mask(o *rendered.Object) {
	if len(s.Secrets) == 0 || o.Value["kind"] == "Secret" {
		return
	}
	nested.Leaves(map[string]any(o.Value), func(path []string, leaf any) {
		text := fmt.Sprint(leaf)
		// A Secret that held "Pod" must not hide what an object is.
		if masked := s.Secrets.Scrub(text); masked != text && len(path) > 1 {
			o.Value = nested.With(o.Value, masked, path...)
			o.Unknown = append(o.Unknown, slices.Clone(path))
		}
	})
}
