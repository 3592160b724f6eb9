package bundles

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/bundles/internal/engine"
	"github.com/remit/remit/bundles/internal/spec"
)

// each makes a finding like f of every violation, and one of the error.
func (f Finding) each(violations []engine.Violation, err error, prefix []string, note string) []Finding {
	var findings []Finding
	for _, v := range violations {
		found := f.at(slices.Concat(prefix, v.Path))
		found.Message, found.Fix = v.Message+note, cmp.Or(v.Fix, f.Fix)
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

// shortestSecret keeps values such as "1" from blotting out ordinary words.
const shortestSecret = 4

// hideSecrets takes the values of any Secret among the objects out of the
// verdict's text, since a rule or a built-in's error may quote them.
func (v *Verdict) hideSecrets(objects ...Object) {
	if len(v.Findings)+len(v.Exempted)+len(v.Unchecked) == 0 {
		return
	}
	var values []string
	for _, o := range objects {
		if o.Ref().kind() == (spec.Kind{Kind: "Secret"}) {
			values = append(values, secretValues(o)...)
		}
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	var pairs []string
	for _, value := range values {
		if len(value) >= shortestSecret {
			pairs = append(pairs, value, "[hidden]")
		}
	}
	if pairs == nil {
		return
	}
	replacer := strings.NewReplacer(pairs...)
	for _, list := range [][]Finding{v.Findings, v.Exempted, v.Unchecked} {
		for i := range list {
			list[i].Message, list[i].Fix = replacer.Replace(list[i].Message), replacer.Replace(list[i].Fix)
		}
	}
}

// secretValues lists a Secret's values in the spellings that a message could hold.
func secretValues(secret Object) []string {
	var values []string
	add := func(value string) {
		quoted := strconv.Quote(value)
		values = append(values, value, strings.TrimSpace(value), quoted[1:len(quoted)-1])
	}
	for _, section := range []string{"data", "stringData"} {
		for key := range secret.fields(section) {
			value := secret.Text(section, key)
			add(value)
			if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && section == "data" {
				add(string(decoded))
			}
		}
	}
	return values
}
