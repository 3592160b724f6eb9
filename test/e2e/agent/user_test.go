//go:build e2e

package agent

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/workload"
	"github.com/remit/remit/test/harness"
)

// user talks to the API server directly. Unlike kubectl it never retries, and shows the whole answer.
type user struct {
	url    string
	client *http.Client
}

func connect(t testing.TB, cluster *harness.Cluster) *user {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig)
	check(t, err)
	config.Timeout = harness.Patience
	client, err := rest.HTTPClientFor(config)
	check(t, err)
	return &user{cluster.URL, client}
}

// answer is the API server's. Its code is 0 if none came.
type answer struct {
	code     int
	text     string
	warnings []string
}

func (u *user) do(method, path, contentType, body string) answer {
	request, err := http.NewRequest(method, u.url+path, strings.NewReader(body))
	if err != nil {
		return answer{text: err.Error()}
	}
	request.Header.Set("Content-Type", contentType)
	response, err := u.client.Do(request)
	if err != nil {
		return answer{text: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{text: err.Error()}
	}
	a := answer{code: response.StatusCode, text: string(text)}
	warnings, _ := utilnet.ParseWarningHeaders(response.Header.Values("Warning"))
	for _, warning := range warnings {
		a.warnings = append(a.warnings, warning.Text)
	}
	return a
}

// pathOf gives the address of the object that a manifest describes.
func pathOf(manifest string) string {
	var object bundles.Object
	if err := yaml.Unmarshal([]byte(manifest), &object); err != nil {
		panic(err)
	}
	ref := object.Ref()
	path := "/apis/" + ref.APIVersion
	if ref.Group() == "" {
		path = "/api/v1"
	}
	if ref.Namespace != "" {
		path += "/namespaces/" + ref.Namespace
	}
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: ref.Kind})
	return path + "/" + resource.Resource + "/" + ref.Name
}

func (u *user) get(path string) answer    { return u.do(http.MethodGet, path, "", "") }
func (u *user) delete(path string) answer { return u.do(http.MethodDelete, path, "", "") }

func (u *user) applyAt(path, query, manifest string) answer {
	return u.do(http.MethodPatch, path+"?fieldManager=test&force=true"+query, "application/apply-patch+yaml", manifest)
}

func (u *user) apply(manifest string) answer { return u.applyAt(pathOf(manifest), "", manifest) }

// try is a dry run of apply.
func (u *user) try(manifest string) answer {
	return u.applyAt(pathOf(manifest), "&dryRun=All", manifest)
}

func (u *user) patch(path, patch string) answer {
	return u.do(http.MethodPatch, path, "application/strategic-merge-patch+json", patch)
}

func (a answer) object() bundles.Object {
	var object bundles.Object
	_ = json.Unmarshal([]byte(a.text), &object) // What is no object has none of the fields that a test expects.
	return object
}

func (a answer) items(path ...string) []bundles.Object { return workload.Items(a.object(), path...) }

func (a answer) message() string { return a.object().Text("message") }

func (a answer) failure() error {
	if a.code/100 != 2 {
		return fmt.Errorf("status %d: %s", a.code, a.text)
	}
	return nil
}

// denial fails unless the answer is Remit's denial and holds the parts.
func (a answer) denial(parts ...string) error {
	if a.code != http.StatusForbidden || a.object().Text("reason") != "Forbidden" {
		return fmt.Errorf("want a denial, got status %d: %.1000s", a.code, a.text)
	}
	return lacking(a.message(), append(parts, `admission webhook "policy.remit.internal" denied the request: remit-`)...)
}

func (a answer) denied(t testing.TB, parts ...string) answer {
	t.Helper()
	check(t, a.denial(parts...))
	return a
}

// passes wants success without a warning from Remit.
func (a answer) passes(t testing.TB) answer {
	t.Helper()
	if check(t, a.failure()); strings.Contains(fmt.Sprint(a.warnings), " rule ") {
		t.Fatalf("want no warning, got %q", a.warnings)
	}
	return a
}

func (a answer) warns(t testing.TB, parts ...string) {
	t.Helper()
	check(t, a.failure())
	check(t, lacking(strings.Join(a.warnings, "\n"), parts...))
}

// isOutage wants the API server's word that it could not ask the webhook.
func (a answer) isOutage(t testing.TB) {
	t.Helper()
	if a.code != http.StatusInternalServerError || !strings.Contains(a.message(), "failed calling webhook") {
		t.Fatalf("want a failed call, got status %d: %.1000s", a.code, a.text)
	}
}
