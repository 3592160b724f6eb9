package yamldoc

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

const simplePod = `# A Pod.
apiVersion: v1
kind: Pod
metadata:
  labels: {}
  annotations:
    example.com/note: "a: b # c" # d
    empty:

spec:
  containers:
  - name: app
    args:
      - --port=8080
      - 'x'
      -   010
    ports:
    - containerPort: 80
      name: http://a#b
    resources: {limits: {cpu: 10m, memory: 1.5}, on: [a, "b # c", {<<: {d: e}}]} # f
    env:
      - {name: a, value: '*'}
      - [b, c: d]
  hostNetwork: yes
  volumes: []
`

// agree reports whether the quick reader took the text, and fails if the full parser reads it otherwise.
func agree(t *testing.T, reader *Reader, text string) (taken bool) {
	t.Helper()
	for _, part := range Split([]byte(text)) {
		quick := reader.simple(part)
		if quick == nil {
			continue
		}
		full, err := part.Parse()
		if err != nil || len(full) != 1 {
			t.Fatalf("%q was read as %v, and the full parser gives %v, %v", part.Text, quick.Value, full, err)
		}
		if full[0].Node = nil; !reflect.DeepEqual(quick, full[0]) {
			t.Fatalf("%q was read as\n%#v, not\n%#v", part.Text, quick, full[0])
		}
		taken = true
	}
	return taken
}

func TestTheQuickReaderAgreesWithTheParser(t *testing.T) {
	var reader Reader
	if !agree(t, &reader, simplePod) {
		t.Fatal("an ordinary Pod was left to the full parser")
	}
	pieces := strings.Split("a|b|on|~|<<|=|1.5|0x1F|-|- |: |:| |  |\n|\n  |\n    |#| #|'|\"|\\|{}|[]|[|]|{|}|&a|*a|!|?|>|,|%|...|---|\t|é", "|")
	random, taken := rand.New(rand.NewPCG(9, 1)), 0
	for range 30_000 {
		text := simplePod
		for range 1 + random.IntN(3) {
			at := random.IntN(len(text))
			text = text[:at] + pieces[random.IntN(len(pieces))] + text[min(at+random.IntN(4), len(text)):]
		}
		if agree(t, &reader, text) {
			taken++
		}
	}
	if taken < 3000 {
		t.Errorf("only %d texts were taken", taken)
	}
}
