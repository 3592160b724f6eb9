package decide

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/workload"
)

// Audit judges a stored object. It leaves out what the object's owner is found
// to have, and returns apart the ids of the rules that cannot be decided yet.
func (j *Judge) Audit(ctx context.Context, get workload.Getter, object bundles.Object, now time.Time) (outcome Outcome, undecided []string, err error) {
	t, err := j.begin(ctx, get, bundles.Review{Object: object, Ref: object.Ref(), Stage: bundles.StageAudit, Now: now})
	if err != nil {
		return Outcome{}, nil, err
	}
	if outcome, err = t.run(ctx); err != nil || len(outcome.Findings) == 0 {
		return outcome, nil, err
	}
	created, _ := createdAt(object)
	inherited := t.inheritance(ctx)
	outcome.Findings = slices.DeleteFunc(outcome.Findings, func(f Finding) bool {
		young := now.Sub(created) < j.rules[f.Rule].AuditGrace && j.rules[f.Rule].AuditGrace > 0
		if young || f.Failed {
			undecided = append(undecided, f.Rule)
		}
		return young || inherited(f)
	})
	j.withholdSecrets(object, outcome.Verdict)
	return outcome, undecided, nil
}
