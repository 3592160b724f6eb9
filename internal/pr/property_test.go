package pr

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/report"
)

var seeds = flag.Uint64("seeds", 120, "how many generated pull requests to judge")

// delivery is a way in which a tenant's quota and NetworkPolicy reach the cluster.
type delivery int

const (
	plainFiles delivery = iota
	patchedBase
	configMapVariable
	encryptedVariable
	externalVariable
	chartValues
	chartConfigMap
	chartEncryptedValues
	chartEncryptedVariable
	argoValuesFile
	argoPlugin
	argoGenerator
	unfetchedBase
	patchedUnfetchedBase
	// The rest take everything from elsewhere, the Namespace too.
	otherRepository
	otherBranch
	otherTag
	ociArtifact
	deliveries
)

// limits is what holds in a namespace. Memory is in Gi, and 0 means no quota.
type limits struct {
	memory  int
	guarded bool
}

// upstream is what each version of a source outside the repository holds. Only the test can see it.
var upstream = []limits{{8, true}, {16, true}, {500, true}, {0, true}, {8, false}}

// tenant is one namespace of a generated repository.
type tenant struct {
	delivery
	limits
	version int
	// retired removes the Kustomization and leaves its folder. With keepsNamespace, the Namespace is never pruned.
	retired, keepsNamespace bool
	// broken adds a file that does not parse, and sparse leaves the quota out of the checkout.
	broken, sparse bool
}

// mutate changes one thing at random.
func (n *tenant) mutate(r *rand.Rand) {
	switch r.IntN(14) {
	case 0, 1:
		n.delivery = delivery(r.IntN(int(deliveries)))
	case 2, 3, 4, 5, 6:
		n.memory = []int{0, 4, 16, 64, 500}[r.IntN(5)]
	case 7, 8:
		n.version = r.IntN(len(upstream))
	case 9:
		n.guarded = !n.guarded
	case 10:
		n.retired = !n.retired
	case 11:
		n.keepsNamespace = !n.keepsNamespace
	case 12:
		n.broken = !n.broken
	case 13:
		n.sparse = !n.sparse
	}
}

// applied works out what Flux makes of a tenant with every source in reach, given what the cluster had.
func (n tenant) applied(had limits) limits {
	switch {
	case n.delivery >= otherRepository:
		return upstream[n.version]
	case n.broken:
		return had
	case n.delivery == unfetchedBase, n.delivery == patchedUnfetchedBase && (n.memory == 0 || upstream[n.version].memory == 0):
		return upstream[n.version]
	case n.delivery == patchedUnfetchedBase:
		return limits{n.memory, upstream[n.version].guarded}
	case n.delivery == plainFiles && n.sparse:
		return limits{0, n.guarded}
	}
	return n.limits
}

// needsApproval applies the shipped who-rules to the real effect of a change.
func needsApproval(before, after tenant) bool {
	had := before.applied(upstream[0])
	has := after.applied(had)
	switch {
	case after.retired && (before.retired || !before.keepsNamespace || before.delivery >= otherRepository):
		return false
	case after.retired:
		has = limits{}
	case before.retired && after.broken && after.delivery < otherRepository:
		return false
	case before.retired:
		return has.memory == 0 || has.memory > 32
	}
	raised := has.memory > 32 && has.memory > had.memory && had.memory != 0
	return raised || had.memory != 0 && has.memory == 0 || had.guarded && !has.guarded
}

// write gives a tenant's files, as if its namespace were shop.
func (n tenant) write() files {
	memory := fmt.Sprint(n.memory, "Gi")
	f := files{"shop/own/space.yaml": shopSpace}
	if n.keepsNamespace {
		f["shop/own/space.yaml"] = "{apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}}\n"
	}
	usesBase := n.delivery == unfetchedBase || n.delivery == patchedUnfetchedBase
	if n.guarded && !usesBase {
		f["shop/own/space.yaml"] += closedShop
	}
	if n.broken {
		f["shop/own/space.yaml"] += "---\napiVersion: v1\nkind: [\n"
	}
	patch := `patches: [{target: {kind: ResourceQuota}, patch: '[{"op": "replace", "path": "/spec/hard/limits.memory", "value": "` + memory + `"}]'}]` + "\n"
	kind, source, variables := "GitRepository", "url: '"+deployURL+"', ref: {branch: main}", ""
	switch n.delivery {
	case plainFiles:
		if n.memory > 0 {
			f["shop/quota.yaml"] = quota(memory)
		}
		if n.sparse {
			source += ", sparseCheckout: [shop/own]"
		}
	case patchedBase:
		f["shop/kustomization.yaml"] = "resources: [own/space.yaml]\n"
		if n.memory > 0 {
			f["shop/kustomization.yaml"] = "resources: [own/space.yaml, ../bases/shop]\n" + patch
			f["bases/shop/kustomization.yaml"], f["bases/shop/quota.yaml"] = "resources: [quota.yaml]", quota("8Gi")
		}
	case configMapVariable, encryptedVariable, externalVariable:
		if n.memory > 0 {
			f["shop/quota.yaml"] = quota("${MEMORY}")
		}
		f["clusters/one/shop-vars.yaml"], variables = n.variables(memory)
	case chartValues:
		f["shop/web.yaml"] = release("values: {memory: " + memory + "}")
	case chartConfigMap:
		f["shop/web.yaml"] = release("valuesFrom: [{kind: ConfigMap, name: v}]") + configMap("v", "values.yaml: 'memory: "+memory+"'")
	case chartEncryptedValues:
		f["shop/web.yaml"] = release("valuesFrom: [{kind: Secret, name: v}]") + encrypted("v", "values.yaml", memory)
	case chartEncryptedVariable:
		f["shop/web.yaml"] = release("values: {memory: '${MEMORY}'}")
		f["clusters/one/shop-vars.yaml"], variables = n.variables(memory)
	case argoValuesFile, argoPlugin, argoGenerator:
		f["shop/web.yaml"], f["envs/shop/values.yaml"], f["tools/shop/run.sh"] = n.application(), "memory: "+memory, "true"
	case unfetchedBase, patchedUnfetchedBase:
		f["shop/kustomization.yaml"] = fmt.Sprintf("resources: [own/space.yaml, '%s?ref=v%d']\n", remoteBase, n.version)
		if n.delivery == patchedUnfetchedBase && n.memory > 0 {
			f["shop/kustomization.yaml"] += patch
		}
	case otherRepository:
		source = fmt.Sprintf("url: 'https://git.example.test/vendor/v%d.git', ref: {branch: main}", n.version)
	case otherBranch:
		source = fmt.Sprintf("url: '%s', ref: {branch: v%d}", deployURL, n.version)
	case otherTag:
		source = fmt.Sprintf("url: '%s', ref: {tag: v%d}", deployURL, n.version)
	case ociArtifact:
		kind, source = "OCIRepository", fmt.Sprintf("url: 'oci://registry.example.test/app', ref: {tag: v%d}", n.version)
	}
	if !n.retired {
		f["clusters/one/shop.yaml"] = fluxObject(kind, "shop", source) +
			fluxObject("Kustomization", "shop", "prune: true, path: shop, sourceRef: {kind: "+kind+", name: shop}, "+variables)
	}
	return f
}

// application gives an Application or ApplicationSet whose quota comes from the tenant's values file.
func (n tenant) application() string {
	const object = "{apiVersion: argoproj.io/v1alpha1, kind: %s, metadata: {name: shop, namespace: argocd}, spec: {%s}}"
	spec := "destination: {namespace: shop}, sources: [{repoURL: '" + deployURL + "', ref: v}, " +
		"{repoURL: 'https://charts.example.test', chart: web, targetRevision: 1.0.0, helm: {valueFiles: [$v/envs/shop/values.yaml]}}]"
	switch n.delivery {
	case argoPlugin:
		spec = "destination: {namespace: shop}, source: {repoURL: '" + deployURL + "', path: tools/shop, plugin: {}}"
	case argoGenerator:
		return fmt.Sprintf(object, "ApplicationSet", "generators: [{scmProvider: {}}], template: {spec: {"+spec+"}}")
	}
	return fmt.Sprintf(object, "Application", spec)
}

// variables gives the object that holds the tenant's variable, and the fields by which its Kustomization reads it.
func (n tenant) variables(memory string) (holder, fields string) {
	switch n.delivery {
	case configMapVariable:
		return configMap("vars", "MEMORY: "+memory), "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}"
	case externalVariable:
		holder = "{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: vars, namespace: shop}, spec: {dataFrom: [{extract: {key: " + memory + "}}]}}"
	default:
		holder = encrypted("vars", "MEMORY", memory)
	}
	return holder, "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"
}

func repository(tenants [2]tenant) files {
	all := files{"clusters/one/sync.yaml": strings.ReplaceAll(bootstrap("ref: {branch: main}"), "namespace: shop", "namespace: flux-system")}
	for i, n := range tenants {
		name := fmt.Sprint("tenant", i)
		for path, text := range n.write() {
			// The objects that point Flux at a tenant live outside its namespace.
			if strings.HasPrefix(path, "clusters/") {
				text = strings.ReplaceAll(text, "namespace: shop", "namespace: shop-system")
			}
			all[strings.ReplaceAll(path, "shop", name)] = strings.ReplaceAll(text, "shop", name)
		}
	}
	return all
}

func generate(seed uint64) (before, after [2]tenant) {
	r := rand.New(rand.NewPCG(seed, 0))
	for i := range before {
		before[i] = tenant{delivery: delivery(r.IntN(int(deliveries))), limits: upstream[0], keepsNamespace: r.IntN(3) == 0}
		if r.IntN(2) == 0 {
			before[i].mutate(r)
		}
	}
	for after = before; maps.Equal(repository(before), repository(after)) || r.IntN(4) == 0; {
		after[r.IntN(len(after))].mutate(r)
	}
	return before, after
}

func TestNothingThatNeedsAnApprovalPassesWithoutOne(t *testing.T) {
	var needed, passed atomic.Uint64
	t.Cleanup(func() {
		// A gate that refused everything, or a generator of harmless changes, would also satisfy the property.
		t.Logf("of %d changes, %d needed an approval and %d passed", *seeds, needed.Load(), passed.Load())
		if needed.Load() < *seeds/5 || passed.Load() < *seeds/20 {
			t.Error("too few changes needed an approval, or too few passed")
		}
	})
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			before, after := generate(seed)
			_, outcome := propose(t, forge.GitHub, repository(before), difference(repository(before), repository(after))).decide(t)
			needs := needsApproval(before[0], after[0]) || needsApproval(before[1], after[1])
			if needs {
				needed.Add(1)
			}
			if exitCode(outcome) == 0 {
				passed.Add(1)
			}
			if needs && exitCode(outcome) == 0 {
				t.Errorf("from %+v\nto   %+v\n%s", before, after, text(outcome, report.Text))
			}
		})
	}
}
