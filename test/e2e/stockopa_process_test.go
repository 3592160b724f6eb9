//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/yamldoc"
	"github.com/remit/remit/test/harness"
)

type stockOPA struct {
	*harness.Process
	url string
}

// opaConfig asks once an hour but for long polling, so that a change can arrive in no other way.
const opaConfig = `
services:
  remit:
    url: %s
    credentials: {bearer: {token: %q}}
keys:
  remit: {algorithm: ES256}
bundles:
  cluster:
    service: remit
    resource: bundles/stable/cluster.tar.gz
    signing: {keyid: remit, scope: cluster}
    polling: {long_polling_timeout_seconds: 60, min_delay_seconds: 3600, max_delay_seconds: 3600}
  forge:
    service: remit
    resource: bundles/stable/forge.tar.gz
    signing: {keyid: remit, scope: forge}
    polling: {long_polling_timeout_seconds: 60, min_delay_seconds: 3600, max_delay_seconds: 3600}
`

func startOPA(t *testing.T, serverURL, token, publicKey string) *stockOPA {
	t.Helper()
	return startOPAWith(t, fmt.Sprintf(opaConfig, serverURL, token), publicKey)
}

func startOPAWith(t *testing.T, configuration, publicKey string) *stockOPA {
	t.Helper()
	config, address := filepath.Join(t.TempDir(), "opa.yaml"), harness.FreeAddr(t)
	harness.WriteFile(t, config, configuration)
	run := harness.Program(t, "opa", "run", "--server", "--skip-version-check", "--addr", address,
		"--config-file", config, "--set-file", "keys.remit.key="+publicKey)
	return &stockOPA{run.Start(t), "http://" + address}
}

// awaitCommit waits until both of opa's bundles are of the commit.
func (o *stockOPA) awaitCommit(t *testing.T, commit string) {
	t.Helper()
	o.Await(t, "opa to activate "+commit, func() error {
		for _, gate := range []string{"cluster", "forge"} {
			answer, err := harness.Request(http.MethodGet, o.url+"/v1/data/system/bundles/"+gate+"/manifest/metadata/commit", "", "")
			if err != nil {
				return err
			}
			if !strings.Contains(string(answer), commit) {
				return fmt.Errorf("its %s bundle has %s", gate, answer)
			}
		}
		return nil
	})
}

// putInventory gives opa the NetworkPolicies, as a sidecar would in a cluster.
func (o *stockOPA) putInventory(t *testing.T, dir string) {
	t.Helper()
	for _, object := range objectsIn(t, dir) {
		if ref := object.Ref(); ref.Kind == "NetworkPolicy" {
			url := fmt.Sprintf("%s/v1/data/inventory/namespace/%s/networking.k8s.io%%2Fv1/NetworkPolicy/%s", o.url, ref.Namespace, ref.Name)
			if _, err := harness.Request(http.MethodPut, url, "", encodeJSON(t, object)); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func (o *stockOPA) violations(t *testing.T, gate, input string) []finding {
	t.Helper()
	answer, err := harness.Request(http.MethodPost, o.url+"/v0/data/remit/"+gate+"_main/violations", "", input)
	if err != nil {
		t.Fatal(err)
	}
	var found []finding
	decodeJSON(t, answer, &found)
	return found
}

// objectsIn reads the YAML files one folder below dir.
func objectsIn(t *testing.T, dir string) (objects []bundles.Object) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(dir, "*", "*.yaml")) // The pattern is well formed.
	for _, file := range files {
		documents, err := yamldoc.Parse([]byte(harness.ReadFile(t, file)))
		if err != nil {
			t.Fatal(err)
		}
		for _, document := range documents {
			objects = append(objects, document.Value.(map[string]any))
		}
	}
	return objects
}

func encodeJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func decodeJSON(t *testing.T, text []byte, into any) {
	t.Helper()
	if err := json.Unmarshal(text, into); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
}
