package denial

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/webhook"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/report"
)

// Limits on what one status message yields. Argo CD puts none on its own.
const (
	maxParsedBytes = 256 << 10
	maxDenials     = 100
	maxViolations  = 50
	maxTextBytes   = 2000
	maxNameBytes   = 500
)

// Parsed is what a reconciler's message says about admission.
type Parsed struct {
	Denials []api.UnitDenial
	// Unreachable names a webhook that could not be called.
	Unreachable string
	// Applied lists the objects that Flux says it changed before it failed.
	Applied []bundles.ObjectRef
	// Garbled says that one of Remit's own denials was left out, because Flux had masked a part of what identifies it.
	Garbled bool
	// DryRun says that Flux failed in the dry run, before it had applied anything of that stage.
	DryRun bool
}

var (
	gateSpeaks = regexp.MustCompile(`admission webhook "(?P<webhook>[^"\s]+)" denied the request(?::| without explanation)` +
		`|ValidatingAdmissionPolicy '(?P<policy>[^'\s]+)'(?: with binding '[^'\s]+')? denied request:` +
		`|violates PodSecurity "(?P<level>[^"\s]+)":` +
		`|failed calling webhook "(?P<down>[^"\s]+)"`)
	objectFails = regexp.MustCompile(`(?P<subject>[A-Z]\w*/[^\s;]+) (?:dry-run|apply|delete) failed` +
		`|(?:server-side apply )?failed for object (?P<namespace>[^\s/]*)/(?P<name>\S+) (?P<version>\S+), Kind=(?P<kind>\w+)` +
		`|cannot patch "(?P<patched>[^"\s]+)" with kind (?P<patchedKind>\w+)` +
		`|dryrun mode for resource (?P<compared>[A-Z]\w*/[^\s:]+)`)
	fluxChanged = regexp.MustCompile(`(?m)^([A-Z]\w*/\S+) (?:created|configured|deleted)$`)
	// What the reconcilers put after a denial.
	trailer = regexp.MustCompile(`(?:\s*&&|[;,]|\s*\(retried \d+ times\)\.|\.? Retrying attempt #\d+ at \S+)\s*$`)
	ownID   = regexp.MustCompile(`^ (remit-[0-9a-f]{12}): `)
)

// Parse finds the admission denials in a message from Flux, Helm or Argo CD.
// If object is not zero, the message is known to be about it.
func Parse(message string, object bundles.ObjectRef) Parsed {
	var parsed Parsed
	rest := unmaskPhrases(strings.ToValidUTF8(message[:min(len(message), maxParsedBytes)], ""))
	masked := strings.Contains(rest, fluxMask)
	parsed.DryRun = strings.Contains(rest, " dry-run failed")
	for len(parsed.Denials) < maxDenials {
		at := gateSpeaks.FindStringIndex(rest)
		if at == nil {
			break
		}
		gate, subject := groups(gateSpeaks, rest[at[0]:at[1]]), cmp.Or(object, lastObject(rest[:at[0]]))
		if rest = rest[at[1]:]; gate("down") != "" {
			parsed.Unreachable = report.Clip(gate("down"), maxNameBytes)
			continue
		}
		var d api.UnitDenial
		if id := ownID.FindStringSubmatch(rest); id != nil {
			var body string
			body, rest, _ = strings.Cut(rest[len(id[0]):], endMarker(id[1]))
			d = readOwn(id[1], body, subject)
		} else {
			end := endOfBody(rest)
			d, rest = readForeign(gate, trailer.ReplaceAllString(strings.TrimSpace(rest[:end]), ""), subject), rest[end:]
		}
		if masked && gate("webhook") == webhook.Name && garbled(d) {
			parsed.Garbled = true
		} else if !slices.ContainsFunc(parsed.Denials, func(seen api.UnitDenial) bool { return seen.DenialID == d.DenialID }) {
			parsed.Denials = append(parsed.Denials, d)
		}
	}
	for _, line := range fluxChanged.FindAllStringSubmatch(rest, maxDenials) {
		parsed.Applied = append(parsed.Applied, slashed(line[1]))
	}
	return parsed
}

// groups gives the named parts of pattern's match in text.
func groups(pattern *regexp.Regexp, text string) func(name string) string {
	match := pattern.FindStringSubmatch(text)
	return func(name string) string {
		if match == nil {
			return ""
		}
		return report.Clip(match[pattern.SubexpIndex(name)], maxNameBytes)
	}
}

// endOfBody finds where a denial that has no end marker stops.
func endOfBody(text string) int {
	for _, next := range []*regexp.Regexp{gateSpeaks, objectFails, fluxChanged} {
		if at := next.FindStringIndex(text); at != nil {
			text = text[:at[0]]
		}
	}
	return len(text)
}

func lastObject(text string) bundles.ObjectRef {
	all := objectFails.FindAllString(text, -1)
	if len(all) == 0 {
		return bundles.ObjectRef{}
	}
	part := groups(objectFails, all[len(all)-1])
	if subject := cmp.Or(part("subject"), part("compared")); subject != "" {
		return slashed(subject)
	}
	return bundles.ObjectRef{
		APIVersion: strings.TrimPrefix(part("version"), "/"), Kind: cmp.Or(part("kind"), part("patchedKind")),
		Namespace: part("namespace"), Name: cmp.Or(part("name"), part("patched")),
	}
}

// slashed reads Kind/namespace/name or Kind/name.
func slashed(text string) bundles.ObjectRef {
	kind, name, _ := strings.Cut(report.Clip(text, maxNameBytes), "/")
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		return bundles.ObjectRef{Kind: kind, Namespace: namespace, Name: name}
	}
	return bundles.ObjectRef{Kind: kind, Name: name}
}
