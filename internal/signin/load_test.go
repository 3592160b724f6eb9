package signin

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/signin/signintest"
	"github.com/remit/remit/test/schematest"
)

func TestFaultsAreLocatedAndQuoteNoSecret(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	cluster := signintest.Start(t)
	private, _ := json.Marshal(cluster.Key())
	row := func(rest string) string { return "url: https://r.example.com\nworkloads:\n- {name: a, " + rest + "}" }
	const (
		good   = "issuer: https://i.example.com, role: reader, claims: {sub: a}"
		github = "issuer: https://token.actions.githubusercontent.com, role: publisher, claims: "
		people = "url: https://r.example.com\npeople: {issuer: https://i.example.com, clientID: c, "
	)
	for _, tc := range []struct{ text, want string }{
		{"", "holds 0 YAML documents"},
		{row(good + ", audiences: [a]"), "3:*did you mean audience?"},
		{row("issuer: https://i.example.com, role: reader"), "3:*would admit every token"},
		{row("issuer: https://i.example.com, role: reader, claims: {sub: '*', aud: a}"), "would admit every token"},
		{row("issuer: https://i.example.com, role: reader, claims: {sub: a, ref: }"), "the claim ref needs a value"},
		{row("issuer: https://i.example.com, role: reader, claims: {sub: a, ref: []}"), "the claim ref needs a value"},
		{row("issuer: https://i.example.com, role: reader, claims: {sub: a, ref: {}}"), "the claim ref needs a value"},
		{row("issuer: https://i.example.com, role: reader, claims: {sub: 1.10}"), "the claim sub needs a value"},
		{row("issuer: https://i.example.com, role: reader, claims: {sub: 110169484474386276334}"), "the claim sub needs a value in quotes"},
		{row(github + "{ref: refs/heads/main, environment: policy}"), "do not say whose repository"},
		{row(github + "{repository: 'acme*'}"), "do not say whose repository"},
		{row(github + "{sub: ['repo:acme/*', 'repo:*']}"), "do not say whose repository"},
		{row("issuer: https://gitlab.com, role: reader, claims: {ref_protected: true}"), "do not say whose repository"},
		{row("issuer: https://i.example.com, role: admin, claims: {sub: a}"), `"admin" is not a role`},
		{row(good + ", cluster: c"), "a reader is not bound to a cluster"},
		{row("issuer: http://i.example.com, role: reader, claims: {sub: a}"), "issuer is not https"},
		{row(good + ", keysURL: 'https://u:hunter2@i.example.com'"), "keysURL is not a plain"},
		{row("role: reader, claims: {sub: a}"), "the row has no issuer"},
		{row(good + ", keys: hunter2"), "not a JSON Web Key Set*kubectl get --raw"},
		{row(good + ", keys: {keys: []}"), "no public signing key"},
		{row(good + ", keys: {keys: [" + string(private) + "]}"), "a private or a shared key"},
		{row(good + ", keysFile: absent.json"), "keysFile cannot be read*absent.json"},
		{row(good + ", caFile: sign-in.yaml"), "no PEM certificate"},
		{row(good + ", keysFile: k, inCluster: true"), "more than one of"},
		{row(good + ", inCluster: true"), "inCluster needs a Pod"},
		{row(good + "}\n- {name: b, " + good), "4:*the row b can never match"},
		{row(good + "}\n- {name: a, audience: x, " + good), "two rows have the name a"},
		{"workloads: [{name: a, " + good + "}]", "the row has no audience"},
		{people + "claims: {}}", "people has no claims"},
		{people + "claims: {sub: '*'}, clientSecret: hunter2}", "clientSecret must be a mapping"},
		{people + "claims: {sub: '*'}, clientSecret: {env: hunter2}}", "the secret cannot be read"},
		{people + "claims: {sub: '*'}, clientSecret: {file: hunter2}}", "file cannot be read"},
		{"people: {issuer: https://i.example.com, clientID: c, claims: {sub: a}}", "people need a url"},
	} {
		_, err := Load(write(t, filepath.Join(t.TempDir(), "sign-in.yaml"), tc.text), nil)
		if err == nil || !matches("*"+tc.want+"*", err.Error()) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngot %v\nwant %s, and no secret", tc.text, err, tc.want)
		}
	}
	load(t, "workloads: [{name: a, %s{sub: 'repo:acme/*'}}, {name: b, %[1]s{repository_id: 7}}]", github)
}

func TestAChangeToANamedFileOutdatesTheTable(t *testing.T) {
	cluster := signintest.Start(t)
	keys := write(t, filepath.Join(t.TempDir(), "keys.json"), "\ufeff"+cluster.Keys()+"\r\n")
	table := load(t, "workloads: [{name: a, issuer: k, role: agent, claims: {sub: job}, keysFile: %q}]", keys)
	before := table.Outdated()
	cluster.Rotate()
	write(t, keys, cluster.Keys())
	if before || !table.Outdated() {
		t.Errorf("outdated before the change: %t, and after it: %t", before, table.Outdated())
	}
}

func TestTheSchemaDescribesTheFile(t *testing.T) {
	value := []*jsonschema.Schema{{Type: "string"}, {Type: "integer"}, {Type: "boolean"}}
	claim := &jsonschema.Schema{AnyOf: append(value, &jsonschema.Schema{Type: "array", Items: &jsonschema.Schema{AnyOf: value}}, &jsonschema.Schema{Type: "object"})}
	schema := schematest.Hold(t, schematest.Source{
		Top: "../..", File: "sign-in.schema.json", Title: "Remit's sign-in file", Type: reflect.TypeFor[Config](), Packages: []string{"internal/signin"},
		Special: map[reflect.Type]jsonschema.Schema{
			reflect.TypeFor[Claims]():   {Type: "object", AdditionalProperties: claim},
			reflect.TypeFor[KeySet]():   {AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "object"}}},
			reflect.TypeFor[api.Role](): {Enum: []any{api.RoleReader, api.RoleAgent, api.RolePublisher}},
		},
	})
	schema.AcceptsExamples(t, "docs/sign-in.md")
	for _, text := range []string{"workload: []", "workloads: [{name: a, role: reader}]", "workloads: [{name: a, role: admin, claims: {sub: a}}]", "people: {issuer: a}"} {
		if schema.Validate(t, text) == nil {
			t.Errorf("the schema accepts %s", text)
		}
	}
}
