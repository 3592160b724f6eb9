// Package bundles turns a policy directory into two signed OPA bundles, and
// verifies, pulls and evaluates them.
//
// A program that embeds an evaluator starts with [NewClient], or with [Open]
// for an archive that it already has. It then calls [Bundle.Review], and lets
// the object through only if [Verdict.Allowed]. An author's tool starts with [Compile].
//
// A cluster rule never sees who is asking: [Compile] refuses a rule that tries,
// and a [Review] has nowhere to put a requester. A rule that raises an error is
// a finding, never a pass.
package bundles
