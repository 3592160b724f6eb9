package config

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
)

var clusterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:@-]*$`)

type validator struct {
	*File
	faults []Fault
}

func (v *validator) add(path []string, hint, format string, args ...any) {
	v.faults = append(v.faults, Fault{Path: path, Message: fmt.Sprintf(format, args...), Hint: hint})
}

// validate finds the faults in values that have the right shape.
func (f *File) validate(earlier []Fault) []Fault {
	v := validator{File: f}
	v.clusters()
	v.workloads()
	for id, rule := range f.Rules {
		v.selector(rule.Scope, []string{"rules", id, "scope"})
		for i, o := range rule.Overrides {
			v.override(o, []string{"rules", id, "overrides", strconv.Itoa(i)})
		}
	}
	for i, e := range f.Exemptions {
		v.exemption(e, []string{"exemptions", strconv.Itoa(i)})
	}
	for i, accepted := range f.AcceptedKeys {
		v.acceptedKey(accepted, []string{"acceptedKeys", strconv.Itoa(i)})
	}
	for i, pattern := range f.Exclude {
		if !doublestar.ValidatePattern(pattern) {
			v.add([]string{"exclude", strconv.Itoa(i)}, "write a path such as cluster/legacy/**", "%q is not a path pattern", pattern)
		}
	}
	for i, gate := range f.EmptyGates {
		if gates := []string{spec.Cluster, spec.Forge}; !slices.Contains(gates, gate) {
			v.add([]string{"emptyGates", strconv.Itoa(i)}, diag.Choices(gate, gates), "%q is not a gate", gate)
		}
	}
	v.render()
	v.capabilities([]string{"render"}, f.Render.KubeVersion, f.Render.APIVersions)
	v.acceptances()
	// A value that could not be read looks missing. Saying so too would be noise.
	return slices.DeleteFunc(v.faults, func(fault Fault) bool {
		return slices.ContainsFunc(earlier, func(e Fault) bool { return nested.Overlap(e.Path, fault.Path) })
	})
}

func (v *validator) acceptances() {
	for i, a := range v.Unknown.Accept {
		at := []string{"unknown", "accept", strconv.Itoa(i)}
		if source := strings.Trim(a.Source, "/ "); source == "" || strings.HasSuffix(source, ":") {
			v.add(append(at, "source"), "copy the name that remit check prints after 'source:'", "this entry names no source")
		} else if strings.Contains(source, "*") {
			v.add(append(at, "source"), "write the start of the names, up to a slash", "a source takes no wildcard")
		}
		if strings.TrimSpace(a.Reason) == "" {
			v.add(append(at, "reason"), "say why it is safe to take this source unseen", "this entry gives no reason")
		}
	}
}

func (v *validator) clusters() {
	seen := map[string]bool{}
	for i, c := range v.Clusters {
		at := []string{"clusters", strconv.Itoa(i)}
		switch {
		case c.Name == "":
			v.add(at, "add name: production, or whatever its agent is started with", "this cluster has no name")
		case !clusterName.MatchString(c.Name):
			v.add(child(at, "name"), "use letters, digits, dots and hyphens", "%q cannot be a cluster's name", c.Name)
		case seen[c.Name]:
			v.add(child(at, "name"), "merge the two entries", "cluster %s is listed twice", c.Name)
		}
		seen[c.Name] = true
		v.capabilities(at, c.KubeVersion, c.APIVersions)
		for j, root := range c.Roots {
			if leavesRepository(root) {
				v.add(child(at, "roots", strconv.Itoa(j)), "write it relative to the top of the GitOps repository", "root %q lies outside the repository", root)
			}
		}
	}
}

func (v *validator) acceptedKey(accepted spec.AcceptedKey, at []string) {
	if accepted.Key == "" || strings.Contains(accepted.Key, "*") {
		v.add(at, "add key: with the whole label or annotation key, as the lint prints it", "this entry does not name one key")
	}
	if strings.TrimSpace(accepted.Reason) == "" {
		v.add(at, "add reason: for whoever reviews it later", "this accepted key gives no reason")
	}
}

var (
	kubeVersion = regexp.MustCompile(`^v?1\.\d+(\.\d+([-+][\w.+-]+)?)?$`)
	servedAPI   = regexp.MustCompile(`^([a-z0-9.-]+/)?v\d\w*(/[A-Z]\w*)?$`)
)

func (v *validator) capabilities(at []string, version string, apis []string) {
	if version != "" && !kubeVersion.MatchString(version) {
		v.add(child(at, "kubeVersion"), "write it as in 1.34.3", "%q is not a version of Kubernetes", version)
	}
	for i, api := range apis {
		if !servedAPI.MatchString(api) {
			v.add(child(at, "apiVersions", strconv.Itoa(i)), "write group/version or group/version/Kind, as in monitoring.coreos.com/v1/ServiceMonitor", "%q is not an API", api)
		}
	}
}

func (v *validator) override(o Override, at []string) {
	v.selector(o.Selector, at)
	if o.IsZero() {
		v.add(at, "add clusters, clusterLabels or namespaces, or set the values on the rule itself", "this override selects nothing in particular")
	}
	if o.Enforcement == "" && len(o.Parameters) == 0 {
		v.add(at, "add enforcement or parameters", "this override changes nothing")
	}
}

func (v *validator) selector(s spec.Selector, at []string) {
	for key, patterns := range map[string][]string{"clusters": s.Clusters, "namespaces": s.Namespaces, "excludedNamespaces": s.ExcludedNamespaces} {
		if patterns != nil && len(patterns) == 0 && key != "excludedNamespaces" {
			v.add(child(at, key), "list at least one, or remove the key to mean all", "%s is empty", key)
		}
		for i, pattern := range patterns {
			v.glob(pattern, child(at, key, strconv.Itoa(i)))
		}
	}
	var names []string
	for _, c := range v.Clusters {
		names = append(names, c.Name)
	}
	for i, pattern := range s.Clusters {
		if spec.IsGlob(pattern) && !v.selectsSome(spec.Selector{Clusters: []string{pattern}}) {
			hint := "list it under clusters at the top of this file"
			if len(names) > 0 {
				hint = diag.Choices(pattern, names)
			}
			v.add(child(at, "clusters", strconv.Itoa(i)), hint, "unknown cluster %q", pattern)
		}
	}
	if len(s.ClusterLabels) > 0 && !v.selectsSome(spec.Selector{ClusterLabels: s.ClusterLabels}) {
		v.add(child(at, "clusterLabels"), "compare them with the labels under clusters", "no cluster has these labels")
	}
}

func (v *validator) selectsSome(s spec.Selector) bool {
	return slices.ContainsFunc(v.Clusters, func(c spec.ClusterDef) bool { return s.Includes(spec.Place{Cluster: &c}) })
}

func (v *validator) glob(pattern string, at []string) {
	if !spec.IsGlob(pattern) {
		v.add(at, "write a name, in which * stands for any text", "%q is not a name or a pattern", pattern)
	}
}

func (v *validator) exemption(e Exemption, at []string) {
	v.selector(e.Selector, at)
	if e.Rule == "" {
		v.add(at, "add rule: with the id that remit rules prints", "this exemption names no rule")
	}
	if strings.TrimSpace(e.Reason) == "" {
		v.add(at, "add reason: for whoever reviews it later", "this exemption gives no reason")
	}
	if _, err := e.Expiry(); e.Expires == "" {
		v.add(at, "add expires: with a date such as 2030-01-31", "this exemption has no expiry")
	} else if err != nil {
		v.add(child(at, "expires"), "write 2030-01-31, or 2030-01-31T12:00:00Z", "%q is not a date", e.Expires)
	}
	if len(e.Objects) == 0 {
		v.add(at, "add objects: [{kind: Deployment, namespace: shop, name: api}]", "this exemption names no objects")
	}
	for i, o := range e.Objects {
		at := child(at, "objects", strconv.Itoa(i))
		if o.Kind == "" || o.Name == "" {
			v.add(at, `give both; "*" stands for any`, "an exempt object needs a kind and a name")
			continue
		}
		v.glob(o.Kind, child(at, "kind"))
		v.glob(o.Name, child(at, "name"))
		if o.Namespace != "" {
			v.glob(o.Namespace, child(at, "namespace"))
		}
	}
}

// Expiry returns the first instant at which the exemption no longer holds. A
// date holds to the end of that day in UTC.
func (e Exemption) Expiry() (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, e.Expires); err == nil {
		return day.AddDate(0, 0, 1), nil
	}
	t, err := time.Parse(time.RFC3339, e.Expires)
	return t.UTC().Truncate(time.Second), err
}

// Excludes returns the index of the first exclude pattern that takes in a file or one of its folders, or -1.
func (f *File) Excludes(file string) int {
	return slices.IndexFunc(f.Exclude, func(pattern string) bool {
		pattern = path.Clean(pattern)
		return doublestar.MatchUnvalidated(pattern, file) || doublestar.MatchUnvalidated(pattern+"/**", file)
	})
}

func child(path []string, keys ...string) []string { return slices.Concat(path, keys) }
