package main

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/report"
)

// debugFlags show a policy's author what the rules do.
type debugFlags struct {
	print   bool
	explain string

	mu sync.Mutex
	// texts is a set, because a command may put the same question to a rule several times.
	texts map[string]bool
}

func (f *debugFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.print, "print", false, "show what the rules print, on standard error")
	cmd.Flags().StringVar(&f.explain, "explain", "", "show this `rule`'s input and why it fired or did not, on standard error")
}

func (f *debugFlags) options() bundles.Debug {
	f.texts = map[string]bool{}
	return bundles.Debug{Print: f.print, Explain: f.explain, Write: func(text string) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.texts[text] = true
	}}
}

// checkRule refuses to explain a rule that none of the bundles has.
func (f *debugFlags) checkRule(all ...*bundles.Bundle) error {
	var ids []string
	for _, bundle := range all {
		for _, rule := range bundle.Rules() {
			ids = append(ids, rule.ID)
		}
	}
	if f.explain == "" || slices.Contains(ids, f.explain) {
		return nil
	}
	return diag.WithHint(fmt.Errorf("--explain: this command runs no rule %q", f.explain), diag.Choices(f.explain, ids))
}

// attach replaces each bundle by one that says what it does, if a flag asks for that.
func (f *debugFlags) attach(all ...**bundles.Bundle) (err error) {
	if !f.print && f.explain == "" {
		return nil
	}
	options := f.options()
	var attached []*bundles.Bundle
	for _, bundle := range all {
		if *bundle, err = (*bundle).WithDebug(options); err != nil {
			return err
		}
		attached = append(attached, *bundle)
	}
	return f.checkRule(attached...)
}

// show prints what has been collected, in an order that does not depend on which core was first.
func (f *debugFlags) show(cmd *cobra.Command) {
	for _, text := range slices.Sorted(maps.Keys(f.texts)) {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s\n\n", report.Clean(text))
	}
	if f.explain != "" && len(f.texts) == 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s was given nothing to judge.\n\n", report.OneLine(f.explain))
	}
}
