package units

import (
	"cmp"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/workload"
)

const (
	syncEffect       = "Argo CD applied the rest of this sync wave. Later waves are held back."
	gaveUpEffect     = " It will not try this revision again by itself."
	comparisonEffect = "Argo CD cannot compare this Application with the cluster, so it syncs none of it."
)

func part(o bundles.Object, path ...string) bundles.Object {
	fields, _ := workload.At(o, path...).(map[string]any)
	return fields
}

// applicationState also returns the part of the status that names the revisions which the state is about.
func applicationState(app bundles.Object) (event api.UnitEvent, at bundles.Object) {
	compared, operation := part(app, "status", "sync"), part(app, "status", "operationState")
	for _, c := range workload.Items(app, "status", "conditions") {
		if c.Text("type") != "ComparisonError" {
			continue
		}
		if event = failure("ComparisonError", c.Text("message"), bundles.ObjectRef{}); event.State == api.UnitDenied {
			event.Effect = comparisonEffect
		}
		return event, compared
	}
	result, phase := part(operation, "syncResult"), operation.Text("phase")
	rehearsal := workload.At(operation, "operation", "sync", "dryRun") == true
	current := slices.Equal(revisions(result), revisions(compared))
	hookFailed := slices.ContainsFunc(workload.Items(result, "resources"), func(r bundles.Object) bool {
		return r.Text("hookType") != "" && r.Text("status") == "SyncFailed"
	})
	whole := len(workload.Items(operation, "operation", "sync", "resources")) == 0
	switch {
	// After a revert no operation need run, so an old failure lingers beside Synced. Hooks do not count towards Synced.
	case compared.Text("status") == "Synced" && (!hookFailed || !current):
		return api.UnitEvent{State: api.UnitHealthy, Reason: "Synced"}, compared
	case rehearsal:
		return api.UnitEvent{}, compared
	case phase == "Succeeded" && whole:
		return api.UnitEvent{State: api.UnitHealthy, Reason: phase}, result
	}
	return syncFailure(app, operation), result
}

// syncFailure also reads an operation that is still Running, as it is between retries.
func syncFailure(app, operation bundles.Object) api.UnitEvent {
	var event api.UnitEvent
	var denials []api.UnitDenial
	var applied, seen []bundles.ObjectRef
	for _, r := range workload.Items(operation, "syncResult", "resources") {
		ref := resourceRef(r)
		seen = append(seen, ref)
		switch r.Text("status") {
		case "Synced":
			if !strings.HasSuffix(r.Text("message"), " unchanged") {
				applied = append(applied, ref)
			}
		case "SyncFailed":
			one := failure("SyncFailed", r.Text("message"), ref)
			for i := range one.Denials {
				one.Denials[i].Deletion = requiresPruning(app, ref)
			}
			if denials = append(denials, one.Denials...); event.State != api.UnitOutage {
				event = one
			}
		}
	}
	over := operation.Text("phase") == "Failed" || operation.Text("phase") == "Error"
	if event.State == "" && over {
		event = failure("SyncFailed", operation.Text("message"), bundles.ObjectRef{})
		denials = event.Denials
	}
	if len(denials) == 0 {
		return event
	}
	event = api.UnitEvent{State: api.UnitDenied, Reason: "SyncFailed", Denials: denials, Applied: applied, Effect: syncEffect}
	for _, r := range workload.Items(app, "status", "resources") {
		if ref := resourceRef(r); r.Text("status") == "OutOfSync" && !slices.Contains(seen, ref) {
			event.HeldBack = append(event.HeldBack, ref)
		}
	}
	if over {
		event.Effect += gaveUpEffect
	}
	return event
}

func requiresPruning(app bundles.Object, ref bundles.ObjectRef) bool {
	return slices.ContainsFunc(workload.Items(app, "status", "resources"), func(r bundles.Object) bool {
		return resourceRef(r) == ref && r["requiresPruning"] == true
	})
}

func resourceRef(r bundles.Object) bundles.ObjectRef {
	version := strings.TrimPrefix(r.Text("group")+"/"+r.Text("version"), "/")
	return bundles.ObjectRef{APIVersion: version, Kind: r.Text("kind"), Namespace: r.Text("namespace"), Name: r.Text("name")}
}

// revisions reads Argo CD's pair of fields: revisions for several sources, revision for one.
func revisions(o bundles.Object) []string {
	list, _ := o["revisions"].([]any)
	if len(list) == 0 {
		return []string{o.Text("revision")}
	}
	names := make([]string, len(list))
	for i, item := range list {
		names[i], _ = item.(string)
	}
	return names
}

func sources(o bundles.Object) []bundles.Object {
	if several := workload.Items(o, "sources"); len(several) > 0 {
		return several
	}
	if o.Text("source", "repoURL") != "" {
		return []bundles.Object{part(o, "source")}
	}
	return nil
}

func applicationSources(app bundles.Object) []api.UnitSource {
	event, at := applicationState(app)
	if at == nil {
		at = part(app, "status", "sync")
	}
	declared := sources(at)
	if len(declared) == 0 {
		declared = sources(part(app, "spec"))
	}
	var last bundles.Object
	if history := workload.Items(app, "status", "history"); len(history) > 0 {
		last = history[len(history)-1]
	}
	if event.State == api.UnitHealthy {
		last = at
	}
	if dry := part(app, "spec", "sourceHydrator", "drySource"); dry != nil {
		return []api.UnitSource{hydratedSource(app, dry)}
	}
	var result []api.UnitSource
	for i, source := range declared {
		s := api.UnitSource{URL: cleanURL(source.Text("repoURL")), Chart: source.Text("chart")}
		inGit := s.Chart == "" && !strings.HasPrefix(s.URL, "oci://")
		if inGit {
			s.Path, s.Pin = cleanPath(source.Text("path")), api.Pin{Kind: api.PinRevision, Name: cmp.Or(source.Text("targetRevision"), "HEAD")}
		}
		s.Attempted = revisionAt(at, i, inGit)
		// The list of sources may have changed since.
		if then := sources(last); len(then) == 0 || (i < len(then) && then[i].Text("repoURL") == source.Text("repoURL")) {
			s.Applied = revisionAt(last, i, inGit)
		}
		result = append(result, s)
	}
	return result
}

func revisionAt(o bundles.Object, i int, inGit bool) api.SourceRevision {
	names := revisions(o)
	switch {
	case i >= len(names):
		return api.SourceRevision{}
	case inGit:
		return revision(names[i], names[i], gitRevision)
	}
	return api.SourceRevision{Name: names[i]}
}

// hydratedSource names the commit that people wrote, not the one that Argo CD rendered from it.
func hydratedSource(app, dry bundles.Object) api.UnitSource {
	commit := app.Text("status", "sourceHydrator", "lastSuccessfulOperation", "drySHA")
	return api.UnitSource{URL: cleanURL(dry.Text("repoURL")), Path: cleanPath(dry.Text("path")), Attempted: revision(commit, commit, gitRevision)}
}

func applicationDestination(app bundles.Object) string {
	if name := app.Text("spec", "destination", "name"); name != "" && name != "in-cluster" {
		return name
	}
	if server := app.Text("spec", "destination", "server"); !strings.HasPrefix(server, "https://kubernetes.default.svc") {
		return cleanURL(server)
	}
	return ""
}
