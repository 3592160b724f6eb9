package lint

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/internal/diag"
)

// outside is something beyond its input that a built-in depends on.
type outside struct{ what, hint string }

var (
	network = outside{"the network", "Do the look-up in CI and commit its result, or pass the facts as " +
		"parameters in remit.yaml. A cluster rule finds other objects in data.inventory."}
	clock = outside{"the clock", "For something that ends on a date, add an exemption with an expiry in " +
		"remit.yaml. A forge rule, such as a freeze, reads input.now. Parsing and comparing given times is fine."}
	randomness = outside{"randomness", "Derive the value from the input, for example with crypto.sha256 of the object's name."}
	runtimeEnv = outside{"the evaluator's environment", "Pass the value as a parameter in remit.yaml, which can differ by cluster."}
	tokenClock = outside{"the clock", "Check the signature with one of the io.jwt.verify_* built-ins and read the claims with io.jwt.decode."}
	chainClock = outside{"the clock", "Read the certificates with crypto.x509.parse_certificates and test their fields."}
	schemaRefs = outside{"the network or local files, through $ref", "Test the fields in Rego, or declare the schema of the rule's parameters in its METADATA."}
)

var dependsOn = map[string]outside{
	"http.send":            network,
	"net.lookup_ip_addr":   network,
	"external_data":        network,
	"time.now_ns":          clock,
	"rand.intn":            randomness,
	"uuid.rfc4122":         randomness,
	"opa.runtime":          runtimeEnv,
	"io.jwt.decode_verify": tokenClock,
	"json.match_schema":    schemaRefs,
	"json.verify_schema":   schemaRefs,
	"crypto.x509.parse_and_verify_certificates":              chainClock,
	"crypto.x509.parse_and_verify_certificates_with_options": chainClock,
}

// reachesOutside also covers the built-ins that OPA itself calls nondeterministic.
func reachesOutside(builtin string) (outside, bool) {
	if o, ok := dependsOn[builtin]; ok {
		return o, true
	}
	b := ast.BuiltinMap[builtin]
	return randomness, b != nil && b.Nondeterministic
}

// Capabilities returns what the evaluator offers: all of OPA but the built-ins
// that use the network, the clock, randomness or the runtime's environment.
func Capabilities() *ast.Capabilities {
	c := ast.CapabilitiesForThisVersion()
	c.Builtins = slices.DeleteFunc(c.Builtins, func(b *ast.Builtin) bool {
		_, refused := reachesOutside(b.Name)
		return refused
	})
	c.AllowNet = []string{}
	return c
}

// undecidable finds the built-ins whose result the input does not decide.
func undecidable(subject Subject, uses []readset.Use) []diag.Problem {
	var problems []diag.Problem
	for _, use := range uses {
		o, refused := reachesOutside(use.Builtin)
		if !refused {
			continue
		}
		problems = append(problems, finding{
			check: diag.CheckUndecidable, at: use.Location, chain: use.Trail.Hops(), action: "calls " + use.Builtin,
			message: "the rule calls " + use.Builtin + ", which depends on " + o.what,
			why: "The same change must get the same verdict in CI, at admission and in audit. Otherwise it can " +
				"pass before the merge and be refused after it, so the evaluator leaves this built-in out.",
			hint: o.hint,
		}.problem(subject))
	}
	return problems
}
