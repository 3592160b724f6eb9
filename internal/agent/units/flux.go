package units

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/denial"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/workload"
)

const (
	kustomizationEffect = "Flux applies in stages: CRDs, Namespaces and ClusterRoles first. Earlier stages stay applied. " +
		"The rest of this Kustomization, unrelated changes included, is held back, and nothing is pruned."
	partialEffect = "Flux had already applied the objects before this one. The rest of this Kustomization is held back, and nothing is pruned."
	pruneEffect   = "Flux applied this revision, but could not delete an object that was removed from git."
	helmEffect    = "Helm applies the objects that pass, so the release is part new and part old unless Flux rolls it back."
	stalledEffect = " Flux has stopped retrying until the HelmRelease or its chart changes."
)

// pruneFailed is the reason that a Kustomization gives when it could not delete an object.
const pruneFailed = "PruneFailed"

// condition returns the unit's condition of a type, if it describes the current generation.
func condition(unit bundles.Object, name string) bundles.Object {
	for _, c := range workload.Items(unit, "status", "conditions") {
		// status.observedGeneration does not advance on a failure, but the condition's own does.
		observed := c["observedGeneration"]
		if c.Text("type") == name && (observed == nil || observed == workload.At(unit, "metadata", "generation")) {
			return c
		}
	}
	return nil
}

// failure reads the reason for which a reconciler gave up.
func failure(reason, message string, object bundles.ObjectRef) api.UnitEvent {
	return failureOf(reason, denial.Parse(message, object))
}

func failureOf(reason string, parsed denial.Parsed) api.UnitEvent {
	switch {
	case len(parsed.Denials) > 0 || parsed.Garbled:
		return api.UnitEvent{State: api.UnitDenied, Reason: reason, Denials: parsed.Denials, Applied: parsed.Applied}
	case parsed.Unreachable != "":
		return api.UnitEvent{State: api.UnitOutage, Reason: parsed.Unreachable}
	}
	// The message stays in the cluster: a build error can quote a Secret.
	return api.UnitEvent{State: api.UnitFailed, Reason: reason}
}

func kustomizationState(unit bundles.Object) api.UnitEvent {
	ready := condition(unit, "Ready")
	applied, attempted := unit.Text("status", "lastAppliedRevision"), unit.Text("status", "lastAttemptedRevision")
	switch {
	case workload.At(unit, "spec", "suspend") == true:
		return api.UnitEvent{State: api.UnitSuspended}
	case unit.Text("metadata", "deletionTimestamp") != "":
		return api.UnitEvent{} // Flux is pruning all that it applied, and the conditions are from before.
	case ready.Text("status") == "True" && applied != "" && applied == cmp.Or(attempted, applied):
		return api.UnitEvent{State: api.UnitHealthy, Reason: ready.Text("reason")}
	case ready.Text("status") != "False":
		return api.UnitEvent{}
	case ready.Text("reason") == "DependencyNotReady":
		return api.UnitEvent{State: api.UnitWaiting, DependsOn: dependencies(unit)}
	}
	parsed := denial.Parse(ready.Text("message"), bundles.ObjectRef{})
	event := failureOf(ready.Text("reason"), parsed)
	switch {
	case event.State != api.UnitDenied:
	case event.Reason == pruneFailed:
		event.Effect = pruneEffect
		for i := range event.Denials {
			event.Denials[i].Deletion = true
		}
	case parsed.DryRun:
		event.Effect = kustomizationEffect
	default:
		event.Effect = partialEffect
	}
	return event
}

func dependencies(unit bundles.Object) (names []string) {
	for _, dependency := range workload.Items(unit, "spec", "dependsOn") {
		namespace := cmp.Or(dependency.Text("namespace"), unit.Text("metadata", "namespace"))
		names = append(names, api.Unit{Kind: api.KindKustomization, Namespace: namespace, Name: dependency.Text("name")}.String())
	}
	return names
}

// settingsChanged reads a Kustomization's history, which has the digest of each recent build, newest first.
func settingsChanged(unit bundles.Object) bool {
	history := workload.Items(unit, "status", "history")
	applied := slices.IndexFunc(history, func(entry bundles.Object) bool {
		return entry.Text("lastReconciledStatus") == "ReconciliationSucceeded"
	})
	return applied > 0 && slices.ContainsFunc(history[:applied], func(failed bundles.Object) bool {
		sameRevision := failed.Text("metadata", "revision") == history[applied].Text("metadata", "revision")
		return sameRevision && failed.Text("digest") != history[applied].Text("digest")
	})
}

// gitPin reads a GitRepository's ref, whose fields take precedence in this order.
func gitPin(source bundles.Object) api.Pin {
	ref := part(source, "spec", "ref")
	tag, namesTag := strings.CutPrefix(ref.Text("name"), "refs/tags/")
	switch {
	case ref.Text("commit") != "":
		return api.Pin{Kind: api.PinCommit, Name: ref.Text("commit")}
	case namesTag:
		return api.Pin{Kind: api.PinTag, Name: tag}
	case ref.Text("name") != "":
	case ref.Text("semver") != "":
		return api.Pin{Kind: api.PinRange, Name: ref.Text("semver")}
	case ref.Text("tag") != "":
		return api.Pin{Kind: api.PinTag, Name: ref.Text("tag")}
	}
	return api.Pin{}
}

// helmReleaseState reads Released, because after a rollback Ready tells of the rollback.
func helmReleaseState(unit bundles.Object) api.UnitEvent {
	released := condition(unit, "Released")
	switch {
	case workload.At(unit, "spec", "suspend") == true:
		return api.UnitEvent{State: api.UnitSuspended}
	case released.Text("status") == "True":
		return api.UnitEvent{State: api.UnitHealthy, Reason: released.Text("reason")}
	case released.Text("status") != "False":
		return api.UnitEvent{}
	}
	event := failure(released.Text("reason"), released.Text("message"), bundles.ObjectRef{})
	if event.State == api.UnitDenied {
		event.Effect = helmEffect
		if condition(unit, "Stalled").Text("status") == "True" {
			event.Effect += stalledEffect
		}
	}
	return event
}

// fluxSource reads the source that the reference at path names.
func (d *Directory) fluxSource(ctx context.Context, unit bundles.Object, path ...string) (bundles.Object, error) {
	fields, _ := workload.At(unit, path...).(map[string]any)
	reference := bundles.Object(fields)
	kind := schema.GroupKind{Group: "source.toolkit.fluxcd.io", Kind: reference.Text("kind")}
	return d.find(ctx, kind, cmp.Or(reference.Text("namespace"), unit.Text("metadata", "namespace")), reference.Text("name"))
}

func (d *Directory) kustomizationSources(ctx context.Context, unit bundles.Object) ([]api.UnitSource, error) {
	source, err := d.fluxSource(ctx, unit, "spec", "sourceRef")
	attempted, applied := unit.Text("status", "lastAttemptedRevision"), unit.Text("status", "lastAppliedRevision")
	result := api.UnitSource{URL: cleanURL(source.Text("spec", "url")), Path: cleanPath(unit.Text("spec", "path"))}
	if unit.Text("spec", "sourceRef", "kind") == "GitRepository" {
		result.Attempted, result.Applied = revision(attempted, attempted, gitRevision), revision(applied, applied, gitRevision)
		result.Pin = gitPin(source)
		return []api.UnitSource{result}, err
	}
	// An artifact's digest is no commit. Its publisher may have noted where it came from.
	artifact := func(key string) string {
		return source.Text("status", "artifact", "metadata", "org.opencontainers.image."+key)
	}
	origins := map[string]string{source.Text("status", "artifact", "revision"): artifact("revision")}
	note := func(name, origin string) { origins[name] = cmp.Or(origins[name], origin) }
	note(applied, unit.Text("status", "lastAppliedOriginRevision"))
	for _, entry := range workload.Items(unit, "status", "history") {
		note(entry.Text("metadata", "revision"), entry.Text("metadata", "originRevision"))
	}
	result.URL, result.Pin = cmp.Or(cleanURL(artifact("source")), result.URL), api.Pin{Kind: api.PinArtifact}
	result.Attempted, result.Applied = revision(attempted, origins[attempted], gitRevision), revision(applied, origins[applied], gitRevision)
	return []api.UnitSource{result}, err
}

func (d *Directory) helmReleaseSources(ctx context.Context, unit bundles.Object) ([]api.UnitSource, error) {
	chart, path := unit, []string{"spec", "chart", "spec"}
	var source bundles.Object
	var err error
	if unit.Text("spec", "chartRef", "name") != "" {
		chart, err = d.fluxSource(ctx, unit, "spec", "chartRef")
		source, path = chart, []string{"spec"}
	}
	if err == nil && chart.Text(append(path, "sourceRef", "name")...) != "" {
		source, err = d.fluxSource(ctx, chart, append(path, "sourceRef")...)
	}
	result := api.UnitSource{URL: cleanURL(source.Text("spec", "url")), Chart: chart.Text(append(path, "chart")...)}
	result.Attempted.Name = unit.Text("status", "lastAttemptedRevision")
	for _, release := range workload.Items(unit, "status", "history") { // Newest first.
		if status := release.Text("status"); status == "deployed" || status == "superseded" {
			result.Applied.Name = release.Text("chartVersion")
			break
		}
	}
	if chart.Text(append(path, "sourceRef", "kind")...) == "GitRepository" {
		result.Path, result.Chart, result.Pin = cleanPath(result.Chart), "", gitPin(source)
		result.Attempted = revision(result.Attempted.Name, result.Attempted.Name, chartRevision)
		result.Applied = revision(result.Applied.Name, result.Applied.Name, chartRevision)
	}
	return []api.UnitSource{result}, err
}
