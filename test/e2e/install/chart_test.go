//go:build e2e

package install

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/remit/remit/test/harness"
)

// publicKey has the form that the chart asks of its value trust. Nothing is verified with it.
const publicKey = `"-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n"`

// leastValues are the values that have no default, as the kustomize bases set them.
const leastValues = `{image: {repository: registry.example.com/remit, tag: unset}, trust: ` + publicKey + `,
  server: {policy: {url: "https://git.example.com/platform/policy.git"}}, agent: {cluster: default}}`

// everyValue sets each optional value that goes into a Pod's or an Ingress's spec.
const everyValue = `
image: {digest: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef", pullSecrets: [{name: pull}]}
server:
  url: https://remit.example.com:8443
  policy: {ref: main, subdir: policy}
  storage: {size: 1Gi, className: fast}
  ingress: {enabled: true, className: nginx, tlsSecret: tls, annotations: {a: b}}
  settings: {REMIT_ANONYMOUS_READ: true}
  routing: {forges: [{kind: github, app: {id: 12345678, key: {env: KEY}}, repositories: [{name: acme/gitops, gate: {}}]}]}
  <<: &pod
    podLabels: {team: platform}
    podAnnotations: {a: b}
    nodeSelector: {pool: system}
    tolerations: [{operator: Exists}]
    affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}}]}}
    extraVolumes: [{name: extra, configMap: {name: extra}}]
    extraVolumeMounts: [{name: extra, mountPath: /extra}]
agent:
  <<: *pod
  extraRules: [{apiGroups: [""], resources: [services], verbs: [list]}]
  webhookPeers: [{ipBlock: {cidr: 192.0.2.0/28}}]
`

// helm returns a helm command for the chart. Each text is a values file, laid over leastValues.
func helm(t *testing.T, verb string, values ...string) harness.Command {
	t.Helper()
	dir := t.TempDir()
	args := []string{verb, "remit", harness.Path(t, "deploy/chart"), "--namespace", "remit-system"}
	for i, text := range append([]string{leastValues}, values...) {
		file := filepath.Join(dir, fmt.Sprint(i, ".yaml"))
		harness.WriteFile(t, file, text)
		args = append(args, "--values", file)
	}
	if verb == "template" {
		args = append(args, "--no-hooks")
	}
	return harness.Program(t, "helm", args...).With("HELM_CONFIG_HOME="+dir, "HELM_CACHE_HOME="+dir, "HELM_DATA_HOME="+dir)
}

func renderChart(t *testing.T, values ...string) string {
	t.Helper()
	return helm(t, "template", values...).Expect(t, 0).Stdout
}

func renderBase(t *testing.T, dir string) string {
	t.Helper()
	return harness.Program(t, "kubectl", "kustomize", dir).Expect(t, 0).Stdout
}

// layouts returns values for each way to install the chart, among them each example of docs/deploying.md.
func layouts(t *testing.T) map[string]string {
	t.Helper()
	all := map[string]string{
		"the defaults":     "{}",
		"every value":      everyValue,
		"a pipeline signs": `{server: {signedBy: pipeline, policy: {url: ""}}, agent: {enabled: false}}`,
		"one observer":     `{agent: {observe: true, replicas: 1, priorityClassName: "", excludeNamespaces: []}}`,
	}
	chartPart, _, _ := strings.Cut(harness.ReadFile(t, harness.Path(t, "docs/deploying.md")), "\n## The bases")
	for i, example := range blocks(t, chartPart, "yaml") {
		all[fmt.Sprint("example ", i+1, " of the manual")] = example
	}
	return all
}

// blocks returns a page's code blocks in one language.
func blocks(t *testing.T, markdown, language string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(markdown, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("there is no %s block in:\n%s", language, markdown)
	}
	return found
}

// objects returns each manifest in a canonical form, by kind and name.
func objects(t *testing.T, manifests string) map[string]string {
	t.Helper()
	byName := map[string]string{}
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		var object struct {
			Kind     string
			Metadata struct{ Name string }
		}
		asJSON, err := yaml.YAMLToJSONStrict([]byte(document))
		must(t, err)
		must(t, json.Unmarshal(asJSON, &object))
		canonical, err := yaml.JSONToYAML(asJSON)
		must(t, err)
		if object.Kind != "" {
			byName[object.Kind+" "+object.Metadata.Name] = string(canonical)
		}
	}
	return byName
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

// Kustomize replaces Pods through a hash in a ConfigMap's name, and the chart through an annotation.
var (
	nameHash = regexp.MustCompile(`(?m)(name: remit-[a-z-]+)-[a-z0-9]{10}$`)
	checksum = regexp.MustCompile(`(?m)^ +annotations:\n +#.*\n +checksum/settings: .*\n`)
)

func TestTheChartGivesWhatTheBasesGive(t *testing.T) {
	for part, values := range map[string]string{
		"server": `{agent: {enabled: false}, trust: ""}`,
		"agent":  `{server: {enabled: false}, agent: {server: "http://remit-server.remit-system.svc", tokenSecret: remit-agent-token}}`,
	} {
		chart := objects(t, checksum.ReplaceAllString(renderChart(t, values), ""))
		base := objects(t, nameHash.ReplaceAllString(renderBase(t, harness.Path(t, "deploy/"+part)), "$1"))
		// Whoever installs the one makes these by hand.
		delete(chart, "ConfigMap remit-trust")
		delete(base, "Namespace remit-system")
		if len(base) == 0 {
			t.Fatalf("deploy/%s gives nothing", part)
		}
		either := maps.Clone(base)
		maps.Copy(either, chart)
		for name := range either {
			if chart[name] != base[name] {
				t.Errorf("%s differs. The chart gives:\n%s\ndeploy/%s gives:\n%s", name, chart[name], part, base[name])
			}
		}
	}
}

func TestDeployPassesTheShippedPolicyAndTheRestrictedPack(t *testing.T) {
	policy := t.TempDir()
	harness.Remit(t, "init", policy).Expect(t, 0)
	harness.Remit(t, "add", "pod-security-restricted", "--to", policy).Expect(t, 0)
	rendered := map[string]string{}
	for _, base := range []string{"agent", "server", "monitoring"} {
		rendered["deploy/"+base] = renderBase(t, harness.Path(t, "deploy/"+base))
	}
	namespace := renderBase(t, harness.Path(t, "deploy/namespace"))
	for name, values := range layouts(t) {
		rendered[name] = namespace + "---\n" + renderChart(t, values)
	}
	for name, manifests := range rendered {
		check := harness.Remit(t, "check", "-", "--policy", policy, "--format", "json")
		check.Stdin = manifests
		if result := check.Run(t); result.Code != 0 || !regexp.MustCompile(`(?s)"checked": ?[1-9].*"findings": ?\[\]`).MatchString(result.Stdout) {
			t.Errorf("%s: %s", name, result)
		}
	}
}

func TestValuesReachTheObjects(t *testing.T) {
	all := objects(t, renderChart(t, everyValue))
	pod := []string{"remit:unset@sha256:0123", "- name: pull", "team: platform", "a: b", "pool: system", "operator: Exists", "topologyKey: zone", "mountPath: /extra"}
	for name, parts := range map[string][]string{
		"Deployment remit-server":            append([]string{"automountServiceAccountToken: true"}, pod...),
		"Deployment remit-agent":             append([]string{"audience: http://remit-server.remit-system.svc"}, pod...),
		"ConfigMap remit-server":             {`REMIT_ANONYMOUS_READ: "true"`, "REMIT_REF: main", "REMIT_SUBDIR: policy"},
		"ConfigMap remit-server-files":       {"id: 12345678", "gate: {}", "url: https://remit.example.com:8443", "audience: http://remit-server.remit-system.svc"},
		"Ingress remit-server":               {"host: remit.example.com\n", "secretName: tls", "ingressClassName: nginx"},
		"PersistentVolumeClaim remit-server": {"storage: 1Gi", "storageClassName: fast"},
		"ClusterRole remit-agent":            {"- services"},
		"NetworkPolicy remit-agent":          {"cidr: 192.0.2.0/28"},
	} {
		holds(t, name, all[name], parts...)
	}

	elsewhere := helm(t, "template")
	elsewhere.Args = append(elsewhere.Args, "--namespace", "policy")
	if rendered := elsewhere.Expect(t, 0).Stdout; strings.Contains(rendered, "remit-system") {
		t.Errorf("in another namespace, the chart still names remit-system:\n%s", rendered)
	}
}

func TestAnAgentThatPullsFromARegistrySignsInToTheServerThatItReportsTo(t *testing.T) {
	const registry = `{agent: {server: "oci://registry.example.com/acme/policy"}}`
	for values, want := range map[string]string{
		`{}`: "http://remit-server.remit-system.svc",
		`{server: {enabled: false}, agent: {settings: {REMIT_REPORT_TO: "https://remit.example.com"}}}`: "https://remit.example.com",
	} {
		all := objects(t, renderChart(t, registry, values))
		holds(t, "the agent's settings", all["ConfigMap remit-agent-settings"], "REMIT_SERVER: oci://", "REMIT_REPORT_TO: "+want+"\n")
		holds(t, "the agent", all["Deployment remit-agent"], "audience: "+want+"\n")
	}
	if alone := renderChart(t, registry, `{server: {enabled: false}}`); strings.Contains(alone, "REMIT_REPORT_TO") {
		t.Errorf("an agent without a server is told to report:\n%s", alone)
	}
}

func TestAChangeReplacesOnlyThePodsThatReadItAtStart(t *testing.T) {
	before := objects(t, renderChart(t))
	for values, want := range map[string][]string{
		`{server: {routing: {digest: 1m}}}`:           {"server"},
		`{server: {policy: {ref: next}}}`:             {"server"},
		`{agent: {failurePolicy: ignore}}`:            {"agent"},
		`{trust: "-----BEGIN PUBLIC KEY-----\nBBBB"}`: nil,
		`{server: {signIn: {workloads: [{name: ci, issuer: "https://ci.example.com", audience: remit, claims: {sub: x}, role: reader}]}}}`: nil,
	} {
		after := objects(t, renderChart(t, values))
		for _, part := range []string{"server", "agent"} {
			name := "Deployment remit-" + part
			if changed := before[name] != after[name]; changed != slices.Contains(want, part) {
				t.Errorf("with %s, %s changed: %t", values, name, changed)
			}
		}
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	const secret = "hunter2"
	for values, want := range map[string][]string{
		`{agent: {clutser: prod}}`:         {"/agent", "clutser"},
		`{agent: {failurePolicy: Ignore}}`: {"/agent/failurePolicy"},
		`{server: {signIn: {workloads: [{name: a, claims: {sub: x}, role: admin}]}}}`: {"/server/signIn/workloads/0/role"},
		`{image: {tag: 1.10}}`: {"/image/tag"},
		`{server: {routing: {forges: [{kind: github, repositories: [{name: a/b, gates: {}}]}]}}}`: {"/server/routing/forges/0/repositories/0", "gates"},
		`{server: {routing: {forges: [{kind: github, token: ` + secret + `}]}}}`:                  {"/server/routing/forges/0/token"},
		`{image: {tag: ""}, trust: keys/signing.pub, agent: {cluster: ""}, server: {policy: {url: ""}}}`: {
			"image.tag or image.digest", "--set-file trust=", "set agent.cluster", "set server.policy.url",
		},
		`{trust: "-----BEGIN PRIVATE KEY-----\n` + secret + `"}`:                   {"trust holds a private key"},
		`{server: {policy: {url: "HTTPS://` + secret + `@git.example.com/p"}}}`:    {"as REMIT_GIT_TOKEN"},
		`{server: {database: "postgres://remit:a/` + secret + `@db/remit"}}`:       {"as REMIT_DATABASE_PASSWORD"},
		`{server: {database: "postgres://db/remit?password=` + secret + `"}}`:      {"as REMIT_DATABASE_PASSWORD"},
		`{agent: {settings: {REMIT_TOKEN: ` + secret + `}}}`:                       {"agent.settings.REMIT_TOKEN"},
		`{agent: {settings: {REMIT_CREDENTIALS: "host=bot:` + secret + `"}}}`:      {"agent.settings.REMIT_CREDENTIALS"},
		`{agent: {server: "oci://bot:` + secret + `@host/policy"}}`:                {"agent.server holds credentials"},
		`{server: {settings: {REMIT_DATABASE: "postgres://a:` + secret + `@db"}}}`: {"server.settings.REMIT_DATABASE"},
		`{server: {settings: {REMIT_KEY: "BEGIN PRIVATE KEY ` + secret + `"}}}`:    {"server.settings.REMIT_KEY"},
		`{server: {replicas: 2}}`:                             {"set server.database"},
		`{server: {signedBy: pipeline}}`:                      {"follows no policy"},
		`{server: {ingress: {enabled: true}}}`:                {"set server.url"},
		`{server: {enabled: false}}`:                          {"set agent.server"},
		`{server: {enabled: false}, agent: {enabled: false}}`: {"nothing to install"},
	} {
		said := helm(t, "template", values).Expect(t, 1).Stderr
		holds(t, "the answer to "+values, said, want...)
		if strings.Contains(said, secret) {
			t.Errorf("the answer to %s quotes the secret:\n%s", values, said)
		}
	}
	renderChart(t, `{server: {policy: {url: "ssh://git@git.example.com:2222/policy.git"}}}`)
}

func TestTheManualsOverlayBuilds(t *testing.T) {
	dir := t.TempDir()
	harness.Program(t, "cp", "-R", harness.Path(t, "deploy"), dir).Expect(t, 0)
	_, basesPart, _ := strings.Cut(harness.ReadFile(t, harness.Path(t, "docs/deploying.md")), "\n## The bases")
	harness.WriteFile(t, filepath.Join(dir, "overlay/kustomization.yaml"), strings.Replace(blocks(t, basesPart, "yaml")[0], "../remit/", "../", 1))
	harness.WriteFile(t, filepath.Join(dir, "overlay/routing.yaml"), "digest: 1m\n")

	all := objects(t, nameHash.ReplaceAllString(renderBase(t, filepath.Join(dir, "overlay")), "$1"))
	holds(t, "the settings", all["ConfigMap remit-server"], "REMIT_ROUTING: /etc/remit/config/routing.yaml", "REMIT_KEY:")
	holds(t, "the files", all["ConfigMap remit-server-files"], "routing.yaml: |\n    digest: 1m")
	holds(t, "the Deployment", all["Deployment remit-server"], "image: registry.example.com/acme/remit:v1")
}
