package manifests

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/remit/remit/bundles"
)

// builtinKind is a kind that Kubernetes itself serves, or once did.
type builtinKind struct {
	schema.GroupVersionKind
	// introduced and removed are minor versions of Kubernetes. Zero means always and never.
	introduced, removed int
}

var builtinKinds = sync.OnceValue(func() []builtinKind {
	// These two have API servers of their own, so client-go does not list them.
	kinds := []builtinKind{
		{GroupVersionKind: schema.FromAPIVersionAndKind("apiextensions.k8s.io/v1", "CustomResourceDefinition")},
		{GroupVersionKind: schema.FromAPIVersionAndKind("apiregistration.k8s.io/v1", "APIService")},
	}
	for name, goType := range maps.All(scheme.Scheme.AllKnownTypes()) {
		object, isObject := reflect.New(goType).Interface().(metav1.Object)
		if !isObject {
			continue
		}
		kind := builtinKind{GroupVersionKind: name}
		if dated, ok := object.(interface{ APILifecycleIntroduced() (int, int) }); ok {
			_, kind.introduced = dated.APILifecycleIntroduced()
		}
		if dated, ok := object.(interface{ APILifecycleRemoved() (int, int) }); ok {
			_, kind.removed = dated.APILifecycleRemoved()
		}
		kinds = append(kinds, kind)
	}
	slices.SortFunc(kinds, func(a, b builtinKind) int { return strings.Compare(a.String(), b.String()) })
	return kinds
})

// Beta APIs that came with this minor version or a later one are off by default.
const betasOffSince = 24

func (k builtinKind) isStable() bool { return !strings.Contains(k.Version, "a") }

// servedAt reports whether a cluster of a minor version serves the kind by default.
func (k builtinKind) servedAt(minor int) bool {
	isOldBeta := strings.Contains(k.Version, "beta") && k.introduced < betasOffSince && minor < k.removed
	return k.introduced <= minor && (k.isStable() || isOldBeta)
}

// BuiltinAPIs lists what a version of Kubernetes serves by default, as group/version and as
// group/version/Kind. The empty version stands for the newest.
func BuiltinAPIs(kubeVersion string) (apis []string) {
	minor := 1 << 16
	if parsed, err := version.ParseGeneric(kubeVersion); err == nil {
		minor = int(parsed.Minor())
	}
	for _, kind := range builtinKinds() {
		if groupVersion := kind.GroupVersion().String(); kind.servedAt(minor) {
			apis = append(apis, groupVersion, groupVersion+"/"+kind.Kind)
		}
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}

var builtinByGroup = sync.OnceValue(func() map[string][]string {
	kinds := map[string][]string{}
	for _, kind := range builtinKinds() {
		kinds[kind.Group] = append(kinds[kind.Group], kind.Kind)
	}
	return kinds
})

var kubernetesVersion = regexp.MustCompile(`(^|/)v\d+((alpha|beta)\d+)?$`)

// meant says what was probably meant by an object that misspells a built-in kind or its group.
// It is empty for any other object.
func meant(ref bundles.ObjectRef) string {
	// A custom resource's group has a dot, and is none of Kubernetes' own.
	inGroup := builtinByGroup()[ref.Group()]
	hasStraySuffix := slices.Contains(builtinByGroup()[strings.TrimSuffix(ref.Group(), ".k8s.io")], ref.Kind)
	isCustom := inGroup == nil && strings.Contains(ref.Group(), ".") && !hasStraySuffix
	if slices.Contains(inGroup, ref.Kind) || isCustom || ref.Kind == "List" {
		return ""
	}
	for _, kind := range builtinKinds() {
		if kind.Kind == ref.Kind && kind.isStable() {
			return "apiVersion: " + kind.GroupVersion().String()
		}
	}
	for _, kind := range inGroup {
		if kubernetesVersion.MatchString(ref.APIVersion) && isSlipFor(strings.Trim(ref.Kind, ".,; "), kind) {
			return kind
		}
	}
	return ""
}

// isSlipFor allows one wrong letter in a short name, two in a long one, letters in the wrong order, a plural,
// and the full-width letters that an East Asian input method types.
func isSlipFor(written, name string) bool {
	written, name = strings.ToLower(norm.NFKC.String(written)), strings.ToLower(name)
	distance := levenshtein.ComputeDistance(written, name)
	sameLetters := slices.Equal(slices.Sorted(slices.Values([]byte(written))), slices.Sorted(slices.Values([]byte(name))))
	isPlural := written == strings.TrimSuffix(name, "y")+"ies"
	return distance <= 1 || distance == 2 && (len(name) > 6 || sameLetters) || isPlural
}
