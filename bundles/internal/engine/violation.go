package engine

import (
	"errors"
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Violation is one member of a rule's violation set.
type Violation struct {
	Message string
	Fix     string
	Path    []string
	Patch   []Operation

	// The rest is for forge rules. Object is an index into input.objects, or -1.
	Object    int
	File      string
	Line      int
	Approvers []string
}

// Operation is one step of a violation's patch.
type Operation struct {
	Op    string
	Path  []string
	Value any
}

func readViolations(value ast.Value) ([]Violation, error) {
	var members []*ast.Term
	switch v := value.(type) {
	case ast.Set:
		members = v.Slice()
	case ast.Object: // Gatekeeper reads violation[x], which takes an object's keys too.
		members = v.Keys()
	default:
		return nil, fmt.Errorf("violation is a %s, not a set", ast.ValueName(value))
	}
	var violations []Violation
	var err error
	for _, member := range members {
		if v := readViolation(member.Value); v.Message != "" {
			violations = append(violations, v)
		} else {
			err = errors.New("it gave a violation without a msg")
		}
	}
	return violations, err
}

func readViolation(value ast.Value) Violation {
	fields, ok := value.(ast.Object)
	if !ok {
		message, _ := value.(ast.String)
		return Violation{Message: string(message), Object: -1}
	}
	return Violation{
		Message: text(fields, "msg"), Fix: text(fields, "fix"), Path: texts(fields, "path"), Patch: readPatch(fields),
		Object: number(fields, "object", -1), File: text(fields, "file"), Line: number(fields, "line", 0), Approvers: texts(fields, "approvers"),
	}
}

// readPatch checks nothing, so that a malformed patch never changes a verdict.
func readPatch(violation ast.Object) (patch []Operation) {
	steps, _ := field(violation, "patch").(*ast.Array)
	if steps == nil {
		return nil
	}
	steps.Foreach(func(step *ast.Term) {
		var o Operation
		if fields, ok := step.Value.(ast.Object); ok {
			o.Op = text(fields, "op")
			if _, isList := field(fields, "path").(*ast.Array); isList {
				o.Path = texts(fields, "path")
			}
			if value := field(fields, "value"); value != nil {
				o.Value, _ = ast.JSON(value) // An evaluated value holds no variable.
			}
		}
		patch = append(patch, o)
	})
	return patch
}

func field(fields ast.Object, key string) ast.Value {
	if term := fields.Get(ast.InternedTerm(key)); term != nil {
		return term.Value
	}
	return nil
}

func text(fields ast.Object, key string) string {
	s, _ := field(fields, key).(ast.String)
	return string(s)
}

func number(fields ast.Object, key string, absent int) int {
	if n, ok := field(fields, key).(ast.Number); ok {
		if i, ok := n.Int(); ok {
			return i
		}
	}
	return absent
}

func texts(fields ast.Object, key string) []string {
	list, ok := field(fields, key).(interface{ Foreach(func(*ast.Term)) })
	if !ok {
		return nil
	}
	var out []string
	list.Foreach(func(item *ast.Term) {
		if s, ok := item.Value.(ast.String); ok {
			out = append(out, string(s))
		} else {
			out = append(out, item.String())
		}
	})
	return out
}
