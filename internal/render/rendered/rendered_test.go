package rendered

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/yamldoc"
)

func plainObject(t *testing.T, text string) *Object {
	t.Helper()
	objects := Plain(manifests.Parse("object.yaml", []byte(text)).Items)
	if len(objects) != 1 {
		t.Fatalf("got %d objects", len(objects))
	}
	return objects[0]
}

func document(t *testing.T, text string) *yamldoc.Document {
	t.Helper()
	docs, err := yamldoc.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return docs[0]
}

func TestWhichValuesOfAPlainObjectAreUnknown(t *testing.T) {
	const encrypted = "ENC[AES256_GCM,data:AAAA,type:str]"
	for _, tc := range []struct {
		name, kind, value string
		known             bool
	}{
		{"ordinary text", "ConfigMap", "1Gi", true},
		{"a variable", "ConfigMap", "shop:${TAG}", false},
		{"a script", "ConfigMap", "echo ${HOME}", true},
		{"Argo CD's build environment", "ConfigMap", "${ARGOCD_APP_NAME}", true},
		{"an encrypted value", "ConfigMap", encrypted, false},
		{"an encrypted file in a generated Secret", "Secret", base64.StdEncoding.EncodeToString([]byte("key: " + encrypted)), false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			o := plainObject(t, fmt.Sprintf("{apiVersion: v1, kind: %s, data: {key: %q, other: [a]}, sops: {mac: %q}}", tc.kind, tc.value, encrypted))
			if o.Knows("data", "key") != tc.known || o.Knows("data") != tc.known || !o.Knows("data", "other") {
				t.Errorf("unknown: %q", o.Unknown)
			}
			if review := o.Review(); review.Object["sops"] != nil || len(review.Unknown) != len(o.Unknown) {
				t.Errorf("the review is %+v", review)
			}
		})
	}
}

func TestALineInsideATextField(t *testing.T) {
	o := plainObject(t, "apiVersion: v1\nkind: ConfigMap\ndata:\n  block: |\n    a: 1\n    b: 2\n  quoted: \"a: 1\\nb: 2\"\n")
	for key, want := range map[string]int{"block": 6, "quoted": 7} {
		inner := InText(o.Locate.Under("data")(key), document(t, o.Value.Text("data", key)))
		if got := inner("b"); got.File != "object.yaml" || got.Line != want {
			t.Errorf("%s: got %v, want line %d", key, got, want)
		}
	}
	if got := In("values.yaml", document(t, "a:\n  b: 1\n"))("a", "b", "missing"); got.File != "values.yaml" || got.Line != 2 {
		t.Errorf("a missing field is at %v, want the line of its parent", got)
	}
}

func TestFlattenUnpacksListsAndKeepsANamedHolder(t *testing.T) {
	list := document(t, "{kind: List, items: [{kind: Pod}, text, {kind: Holder, metadata: {name: a}, items: [{kind: Service}]}]}")
	var kinds []string
	for _, object := range Flatten(nested.Map(list.Value)) {
		kinds = append(kinds, nested.Text(object, "kind"))
	}
	if diff := cmp.Diff([]string{"Pod", "Holder", "Service"}, kinds); diff != "" {
		t.Error(diff)
	}
}

func TestDecodeMatchesNamesByExactCase(t *testing.T) {
	var spec struct {
		Path  string `json:"path"`
		Prune bool   `json:"prune"`
	}
	if err := Decode(map[string]any{"Path": "apps", "prune": true}, &spec); err != nil || spec.Path != "" || !spec.Prune {
		t.Errorf("got %+v and %v", spec, err)
	}
}

func TestAFailureNamesItsLineAndItsUnit(t *testing.T) {
	unit := plainObject(t, "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web}}")
	failure := Failure{Fault: FileFailure("pod.yaml", &yamldoc.Error{Line: 3, Column: 7, Msg: "bad indent"}), Unit: unit.Value.Ref()}
	if got, want := diag.AsFault(failure.Named()).Error(), "pod.yaml:3: Application web: bad indent"; got != want || failure.Error() != want {
		t.Errorf("got %q and %q, want %q", got, failure.Error(), want)
	}
}

func TestTheObjectOfAnAdmissionReviewIsFinal(t *testing.T) {
	o := plainObject(t, `{apiVersion: admission.k8s.io/v1, kind: AdmissionReview,
		request: {operation: UPDATE, object: {apiVersion: v1, kind: ConfigMap, data: {key: "${TAG}"}}}}`)
	if review := o.Review(); review.Operation != "UPDATE" || len(review.Unknown) > 0 {
		t.Errorf("the review is %+v", review)
	}
}
