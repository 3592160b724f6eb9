package bundles

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/remit/remit/bundles/internal/engine"
	"github.com/remit/remit/internal/redact"
)

// each makes a finding like f of every violation, and one of the error.
func (f Finding) each(violations []engine.Violation, err error, prefix []string, reword func(message string) string) []Finding {
	var findings []Finding
	for _, v := range violations {
		found := f.at(slices.Concat(prefix, v.Path))
		found.Message, found.Fix = v.Message, cmp.Or(v.Fix, f.Fix)
		if reword != nil {
			found.Message = reword(v.Message)
		}
		found.Patch = patchAt(prefix, v.Patch)
		findings = append(findings, found)
	}
	if err != nil {
		failed := f.at(slices.Clone(prefix))
		failed.Failed = true
		failed.Message = "the rule could not be evaluated: " + err.Error()
		failed.Fix = "If a value in the object is malformed, correct it. Otherwise send this message to the policy's owners."
		findings = append(findings, failed)
	}
	return findings
}

func (f Finding) at(path []string) Finding {
	f.Path, f.Field = path, FieldName(path)
	return f
}

func (v *Verdict) sort() {
	for _, list := range [][]Finding{v.Findings, v.Exempted, v.Unchecked} {
		slices.SortStableFunc(list, compareFindings)
	}
}

func compareFindings(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Cluster, b.Cluster), a.Object.compare(b.Object), cmp.Compare(a.File, b.File),
		cmp.Compare(a.Line, b.Line), slices.CompareFunc(a.Path, b.Path, compareSteps), cmp.Compare(a.Message, b.Message))
}

func compareSteps(a, b string) int {
	i, errA := strconv.Atoi(a)
	j, errB := strconv.Atoi(b)
	if errA == nil && errB == nil {
		return cmp.Compare(i, j)
	}
	return cmp.Compare(a, b)
}

func (r ObjectRef) compare(o ObjectRef) int {
	return cmp.Or(cmp.Compare(r.Kind, o.Kind), cmp.Compare(r.Namespace, o.Namespace), cmp.Compare(r.Name, o.Name), cmp.Compare(r.APIVersion, o.APIVersion))
}

// hideSecrets takes the values of any Secret among the objects out of the
// verdict's text, since a rule or a built-in's error may quote them.
func (v *Verdict) hideSecrets(objects ...Object) {
	if len(v.Findings)+len(v.Exempted)+len(v.Unchecked) == 0 {
		return
	}
	var values redact.Values
	for _, o := range objects {
		values.AddObject(o)
	}
	// A value that is masked already has nothing to hide.
	values = slices.DeleteFunc(values, func(value string) bool { return value == redact.Mask || value == redact.Changed })
	for _, list := range [][]Finding{v.Findings, v.Exempted, v.Unchecked} {
		for i := range list {
			list[i].Message, list[i].Fix = values.Replace(list[i].Message, "[hidden]"), values.Replace(list[i].Fix, "[hidden]")
		}
	}
}
