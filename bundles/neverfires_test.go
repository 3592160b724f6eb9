package bundles

import "testing"

func TestARuleThatCannotFireIsRefused(t *testing.T) {
	const fires = `violation contains {"msg": "x"} if `
	const most = "parameters: {type: object, properties: {most: {type: integer, default: 3}}}"
	pod := func(body string) string { return clusterRule("a", "Pod", body) }
	for name, tc := range map[string]struct {
		policy string
		want   []string
	}{
		"undefined data after some":  {pod(fires + `{ some name in data.banned; name == "a" }`), []string{`:8:\d+ error compile: nothing defines data.banned`}},
		"undefined data after every": {pod(fires + `every name in data.banned { name == "a" }`), []string{`:8:\d+ error compile: nothing defines data.banned`}},
		"a parameter that the schema lacks": {
			withCustom(pod(fires+`count(input.review.object.spec.containers) > input.parameters.mots`), most),
			[]string{`:9:\d+ error compile: the schema of a has no parameter "mots".*did you mean most\?`},
		},
		"the same in a forge rule":      {withCustom(forgeRule("a", fires+`object.get(input.parameters, "team", "") == "x"`), most), []string{`error compile: the schema of a has no parameter "team"`}},
		"a schema that allows any":      {withCustom(pod(fires+`input.parameters.other`), "parameters: {type: object, additionalProperties: true, properties: {}}"), nil},
		"a helper's optional parameter": {withCustom(pod(fires+`data.remit.lib.h.lax`), most) + "-- lib/h.rego --\npackage remit.lib.h\nlax if not input.parameters.strict", nil},
		"no schema and no value":        {pod(fires + `input.parameters.most`), []string{`warning compile: nothing sets the parameter "most"`}},
		"no schema and a value":         {pod(fires+`input.parameters.most`) + "-- remit.yaml --\nrules: {a: {parameters: {most: 1}}}", nil},
		"the object as input":           {pod(fires + `input.spec.hostNetwork`), []string{`:8:\d+ error compile: input.spec is never set \[the object under review is input.review.object`}},
		"the same by object.get":        {pod(fires + `object.get(input, ["spec", "hostPID"], false)`), []string{`error compile: input.spec is never set`}},
		"the same in a helper":          {pod(fires+`data.remit.lib.h.bad`) + "-- lib/h.rego --\npackage remit.lib.h\nbad if input.spec.hostPID", []string{`^lib/h.rego.* error compile: input.spec`}},
		"a helper given the object":     {pod("bad if input.spec.hostPID\n" + fires + `{ o := input.review.object; bad with input as o }`), nil},
		"either shape of input":         {pod("o := input.review.object if input.review.object else := input\n" + fires + `o.spec.hostPID`), nil},
		"the time in a cluster rule":    {pod(fires + `input.now > "2030"`), []string{`error compile: input.now is never set \[only a forge rule`}},
		"deny beside violation":         {pod(fires + "true\ndeny contains \"y\" if true\nwarn_old contains \"z\" if true"), []string{`:9:1 error compile: deny is never evaluated`, `:10:1 error compile: warn_old is never`}},
		"a deny that violation uses":    {pod("deny contains \"y\" if true\ndeny_list := [1]\nviolation contains msg if some msg in deny"), nil},
		"inventory.namespaces":          {pod(fires + `data.inventory.namespaces.shop`), []string{`error compile: data.inventory.namespaces is never set`}},
		"no apiVersion in the path":     {pod(fires + `data.inventory.cluster.Namespace.shop`), []string{`error compile: "Namespace" is not an apiVersion`}},
		"an inventory kind elsewhere":   {pod(fires + `data.inventory.namespace[_].v1.Deployment[_]`), []string{`error compile: there is no Deployment in v1.*the kind is apps/Deployment`}},
		"a kind in the wrong group":     {clusterRule("a", "apps/Job, rbac/Role, core/Ingress", fires+"true"), []string{`error metadata: there is no apps/Job.*write batch/Job`, `core/Ingress.*write networking.k8s.io/Ingress`, `rbac/Role`}},
		"a custom kind of that name":    {clusterRule("a", "serving.knative.dev/Service, batch.volcano.sh/Job, extensions/Ingress", fires+"true"), nil},
		"a template is only warned": {
			template("T", "", "package t\n"+`violation[{"msg": "x"}] { input.spec.hostPID }`) + constraint("T", "c", "{match: {kinds: [{apiGroups: ['', apps], kinds: [Pod, Deployment, Job]}]}}"),
			[]string{`c.yaml.* warning compile: c matches no Job`, `template.yaml.* warning compile: input.spec is never set`},
		},
	} {
		t.Run(name, func(t *testing.T) { wantProblems(t, tc.policy, tc.want...) })
	}
}
