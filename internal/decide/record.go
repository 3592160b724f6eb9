package decide

import (
	"cmp"
	"slices"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/report"
)

// Record counts an object as checked, and adds the verdict on it to the result, in the order of its lines.
// It leaves out the findings that were there before, and returns how many of those the object itself has.
func (v Verdict) Record(result *report.Result, cluster string, o *rendered.Object) (existing int) {
	for _, f := range v.Findings {
		if f.Allowance == api.AllowedExisting && !f.AdmissionOnly {
			existing++
		}
	}
	findings, exempted, unchecked := locate(cluster, o, v.Findings), locate(cluster, o, v.Exempted), locate(cluster, o, v.Unchecked)
	result.Checked++
	result.Findings, result.Exempted, result.Unchecked = append(result.Findings, findings...), append(result.Exempted, exempted...), append(result.Unchecked, unchecked...)
	if len(findings)+len(exempted)+len(unchecked) == 0 {
		result.Passed = append(result.Passed, report.Subject{File: o.File, Cluster: cluster, Object: report.Object(subject(o.Review()).Ref())})
	}
	return existing
}

func locate(cluster string, o *rendered.Object, findings []Finding) (located []report.Finding) {
	for _, finding := range findings {
		if finding.Allowance == api.AllowedExisting {
			continue
		}
		f := report.From(finding.Finding)
		f.File, f.Cluster = o.File, cluster
		if prefix := o.Value.Text("metadata", "generateName"); f.Object.Name == "" && prefix != "" {
			f.Object.Name = prefix + "*"
		}
		if o.Locate != nil {
			f.Position = o.Locate(finding.Path...)
		}
		if finding.InPod {
			f.Message = "in its Pods, at admission: " + f.Message
		} else if finding.AdmissionOnly {
			f.Message = "at admission: " + f.Message
		}
		if finding.Allowance == api.AllowedOlderNamespace {
			f.Level, f.Message = diag.Warning, f.Message+" (refused unless the namespace is older than the rule)"
		}
		located = append(located, f)
	}
	slices.SortStableFunc(located, func(a, b report.Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return located
}
