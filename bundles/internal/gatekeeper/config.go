package gatekeeper

import (
	"slices"
	"strconv"

	"github.com/remit/remit/internal/diag"
)

// ExcludedNamespaces are the patterns that Gatekeeper's Config keeps from two of its processes.
type ExcludedNamespaces struct{ Webhook, Audit []string }

var processes = []string{"*", "audit", "webhook", "sync", "mutation-webhook"}

func (s *Set) addConfig(r resource) {
	if r.text("metadata", "name") != "config" {
		s.note(r, diag.Notice, "", "skipped: Gatekeeper reads only the Config that is named config")
		return
	}
	for i, entry := range list(r.at("spec", "match")) {
		at := []string{"spec", "match", strconv.Itoa(i)}
		namespaces, chosen := texts(entry.at("excludedNamespaces")), texts(entry.at("processes"))
		for j, process := range chosen {
			if !slices.Contains(processes, process) {
				s.refuse(r, append(at, "processes", strconv.Itoa(j)), diag.Choices(process, processes), "%q is not one of Gatekeeper's processes", process)
			}
		}
		for j, pattern := range namespaces {
			if !isWildcard(pattern) {
				s.refuse(r, append(at, "excludedNamespaces", strconv.Itoa(j)), wildcardHint, "%q is not a name or a pattern", pattern)
			}
		}
		for process, excluded := range map[string]*[]string{"webhook": &s.ExcludedNamespaces.Webhook, "audit": &s.ExcludedNamespaces.Audit} {
			if slices.Contains(chosen, process) || slices.Contains(chosen, "*") {
				*excluded = append(*excluded, namespaces...)
			}
		}
	}
}

// texts gives the items of a list, with "" for one that is no string.
func texts(value any) []string {
	items, _ := value.([]any)
	all := make([]string, len(items))
	for i, item := range items {
		all[i], _ = item.(string)
	}
	return all
}
