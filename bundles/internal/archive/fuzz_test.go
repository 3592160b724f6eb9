package archive

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/open-policy-agent/opa/v1/bundle"
)

var refusals = []error{ErrMalformed, ErrTooLarge, ErrUnsigned, ErrUnknownKey, ErrAltered, ErrFormat}

// FuzzRead holds that no bytes are accepted as anything but the one bundle
// that the trusted key signed. So that changes get past the checksums, the
// input replaces the whole archive, its tar stream, or one file in it.
func FuzzRead(f *testing.F) {
	signed := signedSample()
	files := must(unpack(signed))
	f.Add("", signed)
	f.Add("tar", must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(signed))))))
	f.Add("extra.rego", []byte("package remit.cluster.extra"))
	for _, name := range []string{manifestName, signatureName, "a.rego", "remit/cluster/data.json"} {
		f.Add(name, files[name])
	}
	f.Fuzz(func(t *testing.T, part string, data []byte) {
		raw := data
		if part == "tar" {
			raw = zipped(func(w io.Writer) { must(w.Write(data)) })
		} else if part != "" {
			changed := map[string][]byte{part: data}
			for name, content := range files {
				if name != part {
					changed[name] = content
				}
			}
			raw, _ = pack(changed) // A name that tar cannot hold leaves no bytes.
		}
		got, err := Read(raw, trusted)
		if err != nil {
			if !slices.Contains(refusals, errors.Unwrap(err)) || len(err.Error()) > 2500 {
				t.Fatalf("the refusal has no known reason, or is too long: %.3000s", err)
			}
			return
		}
		if diff := cmp.Diff(Signed{sample(), release, "test"}, got); diff != "" {
			t.Fatalf("accepted what was not signed:\n%s", diff)
		}
		requireSameModulesInOPA(t, raw, got.Contents)
	})
}

// requireSameModulesInOPA makes sure that OPA's reader finds no Rego that ours missed.
func requireSameModulesInOPA(t *testing.T, raw []byte, contents Contents) {
	t.Helper()
	theirs, err := bundle.NewReader(bytes.NewReader(raw)).WithSkipBundleVerification(true).Read()
	if err != nil {
		return
	}
	for _, m := range theirs.Modules {
		if name := strings.TrimLeft(m.Path, "./"); !bytes.Equal(contents.Files[name], m.Raw) {
			t.Fatalf("OPA reads %q as %q", m.Path, m.Raw)
		}
	}
}
