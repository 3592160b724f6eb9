package manifests

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/yamldoc"
)

// collector sorts the documents of one file into items, skipped documents and faults.
type collector struct {
	source
	into *Contents
}

func (c collector) position(at yamldoc.Positions) diag.Position {
	return Item{File: c.file, Positions: at}.Locate(nil)
}

func (c collector) fault(at yamldoc.Positions, hint, format string, args ...any) {
	c.into.Faults = append(c.into.Faults, diag.Fault{Position: c.position(at), Message: fmt.Sprintf(format, args...), Hint: hint})
}

func (c collector) part(reader *yamldoc.Reader, part yamldoc.Part) {
	docs, err := reader.Values(part)
	if err != nil {
		c.unreadable(err, part.Text)
	}
	for _, doc := range docs {
		before := len(c.into.Items)
		if !c.value(doc.Value, doc.Positions) {
			c.into.Skipped = append(c.into.Skipped, c.position(doc.Positions))
		}
		isTheDocument := len(c.into.Items) == before+1 && c.into.Items[before].Positions == doc.Positions
		// A document with a syntax tree took the full parser, which is too slow to run twice.
		if c.outlines && isTheDocument && doc.Node == nil {
			c.into.Items[before].outline(part)
		}
	}
}

func (c collector) unreadable(err error, text []byte) {
	fault := yamldoc.FaultIn(c.file, err)
	foreign := c.optional
	if e, ok := errors.AsType[*yamldoc.Error](err); ok {
		foreign = foreign || (isForeign(e.Root) || e.TooLarge && !mayNameAKind(text)) && !mentionsType(text)
	}
	if foreign {
		c.into.Skipped = append(c.into.Skipped, fault.Position)
		return
	}
	if bytes.Contains(text, []byte("{{")) {
		fault.Hint = "if this is a template, check what it renders to, as in 'helm template CHART | remit check -'"
	}
	c.into.Faults = append(c.into.Faults, fault)
}

// isForeign reports whether a document with sound syntax is plainly another
// tool's, which may allow what Kubernetes does not.
func isForeign(root *yaml.Node) bool {
	return root != nil && !slices.ContainsFunc(root.Content, func(n *yaml.Node) bool { return n.Value == "kind" || n.Value == "<<" })
}

// mayNameAKind reports whether text has the key "kind" in any case, or an escape or a tag that could spell it.
func mayNameAKind(text []byte) bool {
	return bytes.ContainsAny(text, `\!`) || bytes.Contains(bytes.ToLower(text), []byte("kind"))
}

func mentionsType(text []byte) bool { return bytes.Contains(text, []byte("apiVersion")) }

// value reports whether v is meant for Kubernetes.
func (c collector) value(v any, at yamldoc.Positions) bool {
	switch v := v.(type) {
	case map[string]any:
		return c.object(v, at)
	case []any:
		found, i := false, 0
		for _, child := range at.Children {
			found = c.value(v[i], child) || found
			i++
		}
		return found
	}
	return false
}

func (c collector) object(o bundles.Object, at yamldoc.Positions) bool {
	if version, known := builtinVersions[o.Text("kind")]; c.fixture && known && o["apiVersion"] == nil {
		o["apiVersion"] = version
	}
	ref := o.Ref()
	_, hasItems := o["items"]
	misspelt := kindFlaw(ref)
	switch {
	case ref.Kind == "" || ref.APIVersion == "":
		return c.incomplete(o, at)
	// A real kind in the wrong group is read, since rules about removed APIs look for just that. It is refused when it is judged.
	case misspelt != nil && (c.fixture || misspelt.Path[0] == "kind"):
		at := Item{File: c.file, Positions: at}.Locate(misspelt.Path)
		c.into.Faults = append(c.into.Faults, diag.Fault{Position: at, Message: misspelt.Message, Hint: misspelt.Fix})
	case ref.Group() == "kustomize.config.k8s.io":
		return false
	case ref.Kind == "AdmissionReview" && ref.Group() == "admission.k8s.io":
		c.review(o, at)
	case ref.Kind == "List" || (hasItems && strings.HasSuffix(ref.Kind, "List")):
		c.list(o, at)
	default:
		c.into.Items = append(c.into.Items, Item{Object: o, File: c.file, Positions: at})
		// kubectl takes anything with items for a list, whatever its kind.
		if items, ok := o["items"].([]any); ok {
			c.value(items, at.At("items"))
		}
	}
	return true
}

// incomplete refuses what was plainly meant as an object but does not say of which type.
func (c collector) incomplete(o bundles.Object, at yamldoc.Positions) bool {
	var typed, body bool
	for key, value := range o {
		switch strings.ToLower(key) {
		case "kind", "apiversion":
			typed = true
		case "metadata", "spec":
			_, isMap := value.(map[string]any)
			body = body || isMap
		case "items":
			body = body || strings.HasSuffix(o.Text("kind"), "List")
		}
	}
	if !typed || !body {
		return false
	}
	missing := "kind"
	if o.Text("kind") != "" {
		missing = "apiVersion"
	}
	c.fault(at, "add "+missing+", spelt exactly so", "this looks like a Kubernetes object, but it has no %s", missing)
	return true
}

func (c collector) list(list bundles.Object, at yamldoc.Positions) {
	items, ok := list["items"].([]any)
	if !ok && list["items"] != nil {
		c.fault(at.At("items"), "start each item with a dash", "the items of a %s must be a list", list.Text("kind"))
		return
	}
	if len(items) == 0 {
		return
	}
	kind, i := strings.TrimSuffix(list.Text("kind"), "List"), 0
	for _, child := range at.At("items").Children {
		item, _ := items[i].(map[string]any)
		i++
		// The API server leaves the type out of the items of a typed list.
		if item != nil && kind != "" {
			item["kind"] = cmp.Or(bundles.Object(item).Text("kind"), kind)
			item["apiVersion"] = cmp.Or(bundles.Object(item).Text("apiVersion"), list.Text("apiVersion"))
		}
		if !c.object(item, child) {
			c.fault(child, "give it an apiVersion and a kind", "item %d of the %s is not a Kubernetes object", i, list.Text("kind"))
		}
	}
}

func (c collector) review(review bundles.Object, at yamldoc.Positions) {
	at = at.At("request")
	request := child(review, "request")
	object, old := child(request, "object"), child(request, "oldObject")
	subject, subjectAt, operation := object, at.At("object"), "CREATE"
	switch {
	case object == nil && old == nil:
		c.fault(at, "give the request that the API server sent, not the response", "the AdmissionReview has no request.object or request.oldObject")
		return
	case object == nil:
		subject, subjectAt, operation = old, at.At("oldObject"), "DELETE"
	case old != nil:
		operation = "UPDATE"
	}
	r := &Request{
		Operation:   cmp.Or(request.Text("operation"), operation),
		SubResource: request.Text("subResource"),
		OldObject:   old,
		Ref: bundles.ObjectRef{
			APIVersion: strings.TrimPrefix(request.Text("kind", "group")+"/"+request.Text("kind", "version"), "/"),
			Kind:       request.Text("kind", "kind"),
			Namespace:  request.Text("namespace"),
			Name:       request.Text("name"),
		},
	}
	switch {
	case !slices.Contains(operations, r.Operation):
		c.fault(at.At("operation"), diag.Choices(r.Operation, operations), "unknown operation %q", r.Operation)
	case r.Ref.Kind == "" && subject.Text("kind") == "":
		c.fault(at, "set request.kind, or the kind of the object", "the AdmissionReview does not say what kind of object it is about")
	default:
		c.into.Items = append(c.into.Items, Item{Object: object, Request: r, File: c.file, Positions: subjectAt})
	}
}

var operations = []string{"CREATE", "UPDATE", "DELETE", "CONNECT"}

func child(o bundles.Object, key string) bundles.Object {
	return nested.Map(o[key])
}

// builtinVersions lets a fixture for the commonest kinds start at "kind:".
var builtinVersions = map[string]string{
	"Pod": "v1", "Namespace": "v1", "Service": "v1", "ConfigMap": "v1", "Secret": "v1", "ServiceAccount": "v1",
	"ResourceQuota": "v1", "LimitRange": "v1", "PersistentVolumeClaim": "v1", "ReplicationController": "v1", "List": "v1",
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "ReplicaSet": "apps/v1",
	"Job": "batch/v1", "CronJob": "batch/v1", "NetworkPolicy": "networking.k8s.io/v1", "Ingress": "networking.k8s.io/v1",
}
