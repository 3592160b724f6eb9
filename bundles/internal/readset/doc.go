// Package readset works out which parts of input and data a Rego rule can reach.
//
// [New] takes a compiled policy and [Analyzer.Rule] gives one rule's [Set]. The
// analysis runs the rule on abstract values ([Node]): it follows variables,
// helpers and collections, and analyses a function once per distinct list of
// arguments. It may read too much and never too little: evaluating on documents
// cut down to the set's [Tree]s gives the result that the whole ones give.
//
// One thing is left open, as Rego leaves it open. Where a search through a set
// stops at its first hit and another member would raise an error, the order of
// the members decides which is met first.
//
// [Analyzer.Condition] runs the same interpreter to say when a rule fires, and
// [Analyzer.Uses] lists the rules and built-ins that it refers to.
package readset
