package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Kind selects objects by API group and kind. Either may be "*".
type Kind struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
}

// Pod is the kind that makes a rule judge workloads too.
var Pod = Kind{Kind: "Pod"}

// Workload is a kind that holds a pod template, and where.
type Workload struct {
	Kind
	Template []string `json:"template"`
}

var template = []string{"spec", "template"}

// Workloads lists the kinds that are known to hold a pod template without a word in remit.yaml.
var Workloads = []Workload{
	{Kind{"", "PodTemplate"}, []string{"template"}},
	{Kind{"", "ReplicationController"}, template},
	{Kind{"apps", "DaemonSet"}, template},
	{Kind{"apps", "Deployment"}, template},
	{Kind{"apps", "ReplicaSet"}, template},
	{Kind{"apps", "StatefulSet"}, template},
	{Kind{"argoproj.io", "Rollout"}, template},
	{Kind{"batch", "CronJob"}, []string{"spec", "jobTemplate", "spec", "template"}},
	{Kind{"batch", "Job"}, template},
	{Kind{"extensions", "DaemonSet"}, template},
	{Kind{"extensions", "Deployment"}, template},
	{Kind{"extensions", "ReplicaSet"}, template},
}

// TemplatePath returns where objects of a kind keep their pod template, or nil. It also looks among the kinds that remit.yaml adds.
func TemplatePath(k Kind, added []Workload) []string {
	for _, list := range [][]Workload{Workloads, added} {
		for _, w := range list {
			if w.Kind == k {
				return w.Template
			}
		}
	}
	return nil
}

// CoreKinds are the kinds of the core group. Written without a group they mean
// that group alone, since custom resources reuse names such as Service.
var CoreKinds = []string{
	"Binding", "ConfigMap", "Endpoints", "Event", "LimitRange", "Namespace", "Node", "PersistentVolume",
	"PersistentVolumeClaim", "Pod", "PodTemplate", "ReplicationController", "ResourceQuota", "Secret",
	"Service", "ServiceAccount",
}

var (
	kindName   = regexp.MustCompile(`^(\*|[A-Z][A-Za-z0-9]*)$`)
	groupName  = regexp.MustCompile(`^(\*|[a-z0-9.-]*)$`)
	apiVersion = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)
)

// ParseKind reads "Kind" or "group/Kind".
func ParseKind(text string) (Kind, error) {
	group, kind, grouped := strings.Cut(text, "/")
	switch {
	case !grouped && slices.Contains(CoreKinds, text):
		group, kind = "", text
	case !grouped:
		group, kind = "*", text
	case group == "core":
		group = ""
	}
	if !kindName.MatchString(kind) || !groupName.MatchString(group) || apiVersion.MatchString(group) {
		return Kind{}, fmt.Errorf("%q is not a kind", text)
	}
	return Kind{group, kind}, nil
}

// String gives "group/Kind", or "Kind" for the core group.
func (k Kind) String() string {
	if k.Group == "" {
		return k.Kind
	}
	return k.Group + "/" + k.Kind
}

// Judges reports whether the stage's kinds take in objects of kind k as they are.
func (s *Stage) Judges(k Kind) bool {
	return slices.ContainsFunc(s.Kinds, func(want Kind) bool {
		return (want.Group == "*" || want.Group == k.Group) && (want.Kind == "*" || want.Kind == k.Kind)
	})
}

// JudgesTemplate reports whether the stage takes in the pod template of kind k.
func (s *Stage) JudgesTemplate(k Kind, added []Workload) bool {
	return s.Workloads && TemplatePath(k, added) != nil
}
