package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The keys are fixed so that every process of a fuzzing run agrees on them.
var (
	testKey  = must(ecdsa.ParseRawPrivateKey(elliptic.P256(), bytes.Repeat([]byte{1}, 32)))
	otherKey = must(ecdsa.ParseRawPrivateKey(elliptic.P256(), bytes.Repeat([]byte{2}, 32)))
	trusted  = map[string]*ecdsa.PublicKey{"test": &testKey.PublicKey}
	release  = Release{Channel: "stable", Commit: "abc", Format: Format, Sequence: 7}
)

func sample() Contents {
	return Contents{
		Gate: "cluster", Roots: []string{"remit/cluster"}, RegoV0: []string{"old[1].rego"},
		Files: map[string][]byte{
			"a.rego":                  []byte("package remit.cluster.a\n\nok if true\n"),
			"old[1].rego":             []byte("package remit.cluster.old\n\nok { true }\n"),
			"remit/cluster/data.json": []byte(`{"limit":1.50,"note":"<a>"}`),
		},
	}
}

func signedSample() []byte { return must(Write(sample(), release, "test", testKey)) }

func edited(edit func(files map[string][]byte)) []byte {
	files := must(unpack(signedSample()))
	edit(files)
	return must(pack(files))
}

func replaced(name, old, with string) []byte {
	return edited(func(f map[string][]byte) { f[name] = bytes.Replace(f[name], []byte(old), []byte(with), 1) })
}

func resigned(edit func(files map[string][]byte)) []byte {
	return edited(func(f map[string][]byte) {
		delete(f, signatureName)
		edit(f)
		f[signatureName] = must(sign(f, "cluster", "test", testKey))
	})
}

func zipped(write func(w io.Writer)) []byte {
	var out bytes.Buffer
	w := must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	write(w)
	must(0, w.Close())
	return out.Bytes()
}

func withHeaders(headers ...tar.Header) []byte {
	return zipped(func(out io.Writer) {
		w := tar.NewWriter(out)
		for _, h := range headers {
			must(0, w.WriteHeader(&h))
		}
	})
}

func TestRoundTrip(t *testing.T) {
	got := must(Read(signedSample(), trusted))
	if diff := cmp.Diff(Signed{Contents: sample(), Release: release, KeyID: "test"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestRevisionFollowsContentAlone(t *testing.T) {
	seen := map[string]string{sample().Revision(): "nothing"}
	for name, edit := range map[string]func(*Contents){
		"gate":    func(c *Contents) { c.Gate = "forge" },
		"roots":   func(c *Contents) { c.Roots = append(c.Roots, "x") },
		"version": func(c *Contents) { c.RegoV0 = nil },
		"content": func(c *Contents) { c.Files["a.rego"] = nil },
		"name":    func(c *Contents) { c.Files["b.rego"] = c.Files["a.rego"]; delete(c.Files, "a.rego") },
	} {
		c := sample()
		edit(&c)
		if other, same := seen[c.Revision()]; same {
			t.Errorf("changing %s and changing %s give the same revision", name, other)
		}
		seen[c.Revision()] = name
	}
}

func TestReadRefuses(t *testing.T) {
	const data = "remit/cluster/data.json"
	whole := signedSample()
	many := make([]tar.Header, MaxFiles+1)
	for i := range many {
		many[i].Name = fmt.Sprint(i)
	}
	for _, tc := range []struct {
		name string
		raw  []byte
		want error
		says string
	}{
		{"nothing", nil, ErrMalformed, "gzip"},
		{"a login page", []byte("<html>"), ErrMalformed, "gzip"},
		{"half", whole[:len(whole)/2], ErrMalformed, "cut short"},
		{"all but the last byte", whole[:len(whole)-1], ErrMalformed, "cut short"},
		{"two archives", append(bytes.Clone(whole), whole...), ErrMalformed, "follows"},
		{"no signature", edited(func(f map[string][]byte) { delete(f, signatureName) }), ErrUnsigned, ""},
		{"two signatures", replaced(signatureName, `"]`, `","x"]`), ErrUnsigned, "exactly one"},
		{"unknown key", must(Write(sample(), release, "other", otherKey)), ErrUnknownKey, "other"},
		{"another key under a trusted id", must(Write(sample(), release, "test", otherKey)), ErrAltered, "not made by"},
		{"changed module", replaced("a.rego", "true", "false"), ErrAltered, "a.rego"},
		{"changed data", replaced(data, "1.50", "9"), ErrAltered, "revision"},
		{"repeated key in data", replaced(data, "{", `{"limit":9,`), ErrAltered, "revision"},
		{"changed sequence", replaced(manifestName, `"sequence":7`, `"sequence":8`), ErrAltered, manifestName},
		{"repeated key in manifest", replaced(manifestName, "{", `{"roots":["x"],`), ErrAltered, "revision"},
		{"extra file", edited(func(f map[string][]byte) { f["b.rego"] = nil }), ErrAltered, "b.rego"},
		{"missing file", edited(func(f map[string][]byte) { delete(f, "a.rego") }), ErrAltered, "missing"},
		{"file twice", withHeaders(tar.Header{Name: "a"}, tar.Header{Name: "/a"}), ErrAltered, "twice"},
		{"link", withHeaders(tar.Header{Name: "a", Typeflag: tar.TypeSymlink, Linkname: "b"}), ErrMalformed, "plain file"},
		{"path outside", withHeaders(tar.Header{Name: "../a"}), ErrMalformed, "plain file"},
		{"newer format", resigned(func(f map[string][]byte) { f[manifestName] = []byte(`{"metadata":{"format":2}}`) }), ErrFormat, "format 2"},
		{"a plain OPA bundle", resigned(func(f map[string][]byte) { f[manifestName] = []byte(`{}`) }), ErrFormat, "not built by remit"},
		{"too many bytes", make([]byte, MaxBytes+1), ErrTooLarge, "16 MiB"},
		{"too many files", withHeaders(many...), ErrTooLarge, "files"},
		{"a huge file", withHeaders(tar.Header{Name: "a", Size: 1 << 40}), ErrTooLarge, "unpacked"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if _, err := Read(tc.raw, trusted); !errors.Is(err, tc.want) || !strings.Contains(err.Error(), tc.says) {
				t.Errorf("Read = %v, want %v and %q", err, tc.want, tc.says)
			}
		})
	}
}

func TestEndlessPaddingIsRefusedInBoundedMemory(t *testing.T) {
	megabyte := zipped(func(w io.Writer) { must(w.Write(make([]byte, 1<<20))) })
	gigabyte := bytes.Repeat(megabyte, 1<<10)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Read(gigabyte, trusted)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrTooLarge) || used > MaxUnpackedBytes {
		t.Errorf("Read = %v after allocating %d bytes", err, used)
	}
}

func TestWriteRefusesOtherKindsOfFile(t *testing.T) {
	c := sample()
	c.Files["patch.json"] = []byte("{}")
	if _, err := Write(c, release, "test", testKey); !errors.Is(err, ErrMalformed) {
		t.Errorf("Write = %v, want %v", err, ErrMalformed)
	}
}

// checkOnlySample is the fuzzers' property: whatever is accepted is what was signed.
