// Package bounded limits how much the built-ins that multiply their input may make in one evaluation.
//
// A time limit does not bound memory: one call of replace can square a string,
// and Go cannot recover from an allocation that fails. So each such built-in
// has its result's size worked out first, and past [MaxBytes] the evaluation
// ends with an error, even where other errors of built-ins are ignored.
//
// OPA has one table of built-ins for a whole process. The limit holds only under
// a context from [Context], so a program's own use of OPA is as it was.
package bounded

import (
	"context"
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

const (
	// MaxBytes is the most that these built-ins may make in one evaluation.
	MaxBytes = 128 << 20
	// A smaller result is not counted, so that ordinary messages never add up to the limit.
	smallestCounted = 1 << 10
)

type (
	// limited is the key that marks a context.
	limited struct{}
	// madeSoFar is the key of the running total, in the cache that OPA keeps for each evaluation.
	madeSoFar struct{}
)

// Context returns a context under which evaluations are limited.
func Context(ctx context.Context) context.Context { return context.WithValue(ctx, limited{}, true) }

func init() {
	for name, estimate := range estimates {
		if builtin := topdown.GetBuiltin(name); builtin != nil {
			ast.BuiltinMap[name].CanSkipBctx = false // OPA would otherwise give it no context.
			topdown.RegisterBuiltinFunc(name, limit(name, builtin, estimate))
		}
	}
}

func limit(name string, builtin topdown.BuiltinFunc, estimate estimator) topdown.BuiltinFunc {
	return func(bctx topdown.BuiltinContext, operands []*ast.Term, iter func(*ast.Term) error) error {
		if bctx.Context == nil || bctx.Context.Value(limited{}) == nil {
			return builtin(bctx, operands, iter)
		}
		if made := estimate(operands); made >= smallestCounted {
			earlier, _ := bctx.Cache[madeSoFar{}].(int64)
			if made += earlier; made > MaxBytes {
				message := fmt.Sprintf("%s: the rule would make over %d MiB of text and lists", name, MaxBytes>>20)
				return topdown.Halt{Err: &topdown.Error{Code: topdown.BuiltinErr, Message: message, Location: bctx.Location}}
			}
			if bctx.Cache != nil {
				bctx.Cache.Put(madeSoFar{}, made)
			}
		}
		return builtin(bctx, operands, iter)
	}
}
