package audit

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/kube"
)

const (
	reportName = "remit"
	// etcd takes 1.5 MiB. The summary counts the results that do not fit.
	maxReportBytes = 900 << 10
)

// reportKinds are the kinds of OpenReports and of its predecessor, which have the same fields.
var reportKinds = []schema.GroupKind{
	{Group: "openreports.io", Kind: "Report"},
	{Group: "openreports.io", Kind: "ClusterReport"},
	{Group: "wgpolicyk8s.io", Kind: "PolicyReport"},
	{Group: "wgpolicyk8s.io", Kind: "ClusterPolicyReport"},
}

type policyReport struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Summary    map[string]int    `json:"summary"`
	Results    []policyResult    `json:"results"`
	size       int
}

type policyResult struct {
	Source     string              `json:"source"`
	Policy     string              `json:"policy"`
	Result     string              `json:"result"`
	Message    string              `json:"message"`
	Resources  []bundles.ObjectRef `json:"resources"`
	Properties map[string]string   `json:"properties,omitempty"`
}

// Publish writes a report for each namespace with findings and a cluster-wide
// one for the rest, in each format whose CRDs are installed. After a complete
// audit it deletes those that are no longer needed.
func (a *Auditor) Publish(ctx context.Context, report Report) error {
	var first error
	for _, kind := range reportKinds {
		resource, served := a.Directory.Catalog().Find(kind)
		if !served {
			continue
		}
		// A grant that is missing for one format does not hold back the other.
		if err := a.publish(ctx, resource, report); err != nil && first == nil {
			first = fmt.Errorf("write a %s: %w", kind.Kind, kube.Explain(err, resource.GroupResource(), "list", "create", "patch", "delete"))
		}
	}
	return first
}

func (a *Auditor) publish(ctx context.Context, resource kube.Resource, report Report) error {
	client := a.Client.Dynamic.Resource(resource.GroupVersionResource)
	wanted := policyReports(resource, report.Results)
	for namespace, object := range wanted {
		raw, _ := json.Marshal(object) // Plain structs always encode.
		_, err := client.Namespace(namespace).Patch(ctx, reportName, types.ApplyPatchType, raw, metav1.PatchOptions{FieldManager: kube.FieldManager, Force: new(true)})
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.HasStatusCause(err, "NamespaceTerminating") {
			return err
		}
	}
	if !report.Summary.Complete {
		return nil
	}
	existing, err := client.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + reportName})
	if err != nil {
		return err
	}
	for _, old := range existing.Items {
		if wanted[old.GetNamespace()] != nil {
			continue
		}
		if err := client.Namespace(old.GetNamespace()).Delete(ctx, reportName, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// policyReports returns the reports of one kind, by namespace.
func policyReports(resource kube.Resource, results []api.AuditResult) map[string]*policyReport {
	reports := map[string]*policyReport{}
	for _, result := range results {
		namespace := result.Workload.Namespace
		if len(result.Violations) == 0 || (namespace != "") != resource.Namespaced {
			continue
		}
		if reports[namespace] == nil {
			reports[namespace] = &policyReport{
				APIVersion: resource.GroupVersion().String(), Kind: resource.Kind.Kind,
				Metadata: metav1.ObjectMeta{Name: reportName, Labels: map[string]string{"app.kubernetes.io/managed-by": kube.FieldManager}},
				Summary:  map[string]int{"fail": 0, "warn": 0, "error": 0},
			}
		}
		for _, v := range result.Violations {
			reports[namespace].add(result.Workload, v)
		}
	}
	return reports
}

func (r *policyReport) add(object bundles.ObjectRef, v api.Violation) {
	result := policyResult{
		Source: reportName, Policy: v.Rule, Result: "warn", Message: v.Message,
		Resources: []bundles.ObjectRef{object}, Properties: map[string]string{"field": v.Field, "fix": v.Fix},
	}
	switch {
	case v.Failed:
		result.Result = "error"
	case v.Enforcement == bundles.Deny:
		result.Result = "fail"
	}
	r.Summary[result.Result]++
	raw, _ := json.Marshal(result) // Plain structs always encode.
	if r.size += len(raw); r.size <= maxReportBytes {
		r.Results = append(r.Results, result)
	}
}
