package admission

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// agree fails unless the decoder and Kubernetes' own both refuse an object, or read the same values from it.
func agree(t *testing.T, text string) {
	t.Helper()
	body := []byte(`{"request": {"object": ` + text + `}}`)
	var theirs struct {
		Request struct {
			Object map[string]any `json:"object"`
		} `json:"request"`
	}
	theirErr := kubejson.Unmarshal(body, &theirs)
	want := theirs.Request.Object
	if metadata, ok := want["metadata"].(map[string]any); ok {
		delete(metadata, "managedFields")
	}
	got, err := decodeRequest(body)
	if refused := theirErr != nil || want == nil; refused != (err != nil) {
		t.Fatalf("%.200q: got the error %v, and Kubernetes gives %v", text, err, theirErr)
	}
	if err == nil && !reflect.DeepEqual(map[string]any(got.Object), want) {
		t.Fatalf("%.200q:\n got %#v\nwant %#v", text, got.Object, want)
	}
}

var (
	scalars = []string{
		`0`, `-0`, `1`, `-1`, `1.0`, `1.5`, `1e3`, `1E-2`, `-0.0`, `9007199254740993`, `9223372036854775807`, `9223372036854775808`, `true`, `false`, `null`,
		`""`, `"a"`, `"\u0000\n\"\\\/"`, `"\u003c<"`, `"é😀"`, `"\ud83d\ude00"`, `"\ud83d"`, `"\ude00x"`, `"\ud83d\u0041"`, "\"\xff\xc3\"",
	}
	names = []string{`"metadata"`, `"managedFields"`, `"managed\u0046ields"`, `"Metadata"`, `"spec"`, `"a"`, `""`, "\"\xff\""}
)

func randomValue(r *rand.Rand, depth int) string {
	isObject := depth == 0 || r.IntN(2) == 0
	if depth > 0 && r.IntN(5) < depth {
		return scalars[r.IntN(len(scalars))]
	}
	parts := make([]string, r.IntN(5))
	for i := range parts {
		if parts[i] = randomValue(r, depth+1); isObject {
			parts[i] = names[r.IntN(len(names))] + ": " + parts[i]
		}
	}
	if isObject {
		return "{" + strings.Join(parts, ",") + "}"
	}
	return "[ " + strings.Join(parts, " , ") + "]"
}

func TestTheDecoderAgreesWithKubernetes(t *testing.T) {
	for _, value := range append([]string{`1e999`, `01`, `1.`, `+1`, `NaN`, `tru`, `"\x"`, "\"\n\"", `[1,]`, `[1}`, `{"a"}`, `{1:2}`, `[`, ``}, scalars...) {
		agree(t, value)
		agree(t, `{"spec": `+value+`}`)
	}
	for _, depth := range []int{1000, 20_000} {
		agree(t, fmt.Sprintf(`{"spec": %s%s}`, strings.Repeat("[", depth), strings.Repeat("]", depth)))
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text := randomValue(r, 0)
		agree(t, text)
		cut := r.IntN(len(text))
		agree(t, text[:cut]+text[cut+1:])
	}
}
