package evidence

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/internal/signedpair"
)

// Dossier is all that it takes to check a run of changes offline.
type Dossier struct {
	// Statements are oldest first.
	Statements []api.Statement `json:"statements"`
	// Policies holds the signed bundles of each release that they name, by CHANNEL/SEQUENCE.
	Policies map[string]api.Archives `json:"policies"`
}

// Releases lists those that the statements name. It believes them: [Check] is what verifies.
func (d Dossier) Releases() (ids []api.ReleaseID) {
	for _, signed := range d.Statements {
		if s, err := ReadUnverified(signed.Envelope); err == nil && s.Predicate.Policy != nil && !slices.Contains(ids, s.Predicate.Policy.ReleaseID) {
			ids = append(ids, s.Predicate.Policy.ReleaseID)
		}
	}
	return ids
}

var commitPrefix = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// IsCommit reports whether text is a commit's id, or enough of its start.
func IsCommit(text string) bool { return commitPrefix.MatchString(text) }

// Selection says which changes are wanted. An empty field asks for no particular one.
type Selection struct {
	// Repository is OWNER/NAME, with or without the forge's host.
	Repository, Branch string
	// From and To are as in git's FROM..TO. With Single, only the change that brought To is wanted.
	From, To string
	Single   bool
}

// Change is a verified verdict.
type Change struct {
	Verdict
	// Title is what the pull request's author typed.
	Title string `json:"title,omitempty"`
	// Approvers are those whose approvals counted.
	Approvers []forge.User `json:"approvers"`
	// AcceptedBy is set if a later change in the dossier accepts this one.
	AcceptedBy *Acceptance `json:"acceptedBy,omitempty"`
}

// Check verifies the selected changes, and returns them oldest first. An error
// that matches [ErrInvalid] means that the evidence is wrong, and any other that it is not all there.
func Check(ctx context.Context, d Dossier, want Selection, trust *bundles.Trust) ([]Change, error) {
	statements := make([]Statement, len(d.Statements))
	for i, signed := range d.Statements {
		var err error
		if statements[i], err = Open(signed.Envelope, trust); err != nil {
			return nil, fmt.Errorf("statement %d of %d: %w", i+1, len(statements), err)
		}
		if err := follows(statements[:i], statements[i].Predicate, want); err != nil {
			return nil, err
		}
	}
	first, last, err := want.within(statements)
	if err != nil {
		return nil, err
	}
	var changes []Change
	replayer := replayer{dossier: d, trust: trust, policies: map[api.ReleaseID]signedpair.Pair{}}
	for i := first; i <= last; i++ {
		change := Change{Verdict: statements[i].Predicate, Approvers: []forge.User{}}
		if change.Title, err = replayer.replay(ctx, change.Verdict, d.Statements[i].Facts); err != nil {
			return nil, fmt.Errorf("commit %s: %w", forge.Short(change.Commit), err)
		}
		for _, approval := range change.Approvals {
			if approval.Dropped == "" {
				change.Approvers = append(change.Approvers, approval.By)
			}
		}
		for _, later := range statements[i+1:] {
			if change.Result != Passed && slices.Contains(later.Predicate.Accepted(), change.Commit) {
				change.AcceptedBy = later.Predicate.Accepts
			}
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// follows checks that a verdict is for the wanted branch, and starts where the one before it ended.
func follows(earlier []Statement, v Verdict, want Selection) error {
	named := strings.HasSuffix(strings.ToLower(v.Repository), "/"+strings.ToLower(want.Repository))
	if want.Repository != "" && !named || want.Branch != "" && want.Branch != v.Branch {
		return fmt.Errorf("%w: the statement on %s is for %s of %s", ErrInvalid, forge.Short(v.Commit), v.Branch, v.Repository)
	}
	if len(earlier) == 0 {
		return nil
	}
	if before := earlier[len(earlier)-1].Predicate; v.Previous != before.Commit || v.Repository != before.Repository || v.Branch != before.Branch {
		return fmt.Errorf("%w: the change that ends at %s does not start at %s, so a statement is missing", ErrInvalid, forge.Short(v.Commit), forge.Short(before.Commit))
	}
	return nil
}

// within finds the first and the last of the selected statements. A branch that was rewritten can have had a commit twice, and the later time counts.
func (want Selection) within(statements []Statement) (first, last int, err error) {
	if len(statements) == 0 {
		return 0, 0, diag.WithHint(errors.New("there are no statements"), "they are made for a repository that has a gate in the server's routing file")
	}
	find := func(commit string, upTo int) (int, error) {
		for i := upTo; i >= 0; i-- {
			if statements[i].covers(commit) {
				return i, nil
			}
		}
		return 0, fmt.Errorf("no statement covers the commit %s", commit)
	}
	if last, err = find(want.To, len(statements)-1); err != nil || want.Single {
		return last, last, err
	}
	if want.From == "" || strings.HasPrefix(statements[0].Predicate.Previous, want.From) {
		return 0, last, nil
	}
	if first, err = find(want.From, last); err == nil && strings.HasPrefix(statements[first].Predicate.Commit, want.From) {
		first++ // As in git, the range leaves out where it starts from.
	}
	return first, last, err
}

type replayer struct {
	dossier  Dossier
	trust    *bundles.Trust
	policies map[api.ReleaseID]signedpair.Pair
}

// replay decides again from the facts, and returns the title that they hold.
func (r replayer) replay(ctx context.Context, v Verdict, saved []byte) (title string, err error) {
	if digestOf(saved) != v.Facts {
		return "", fmt.Errorf("%w: its facts are not those that were signed", ErrInvalid)
	}
	if v.Policy == nil {
		return "", nil // It could not be judged, and says so.
	}
	pair, opened := r.policies[v.Policy.ReleaseID]
	if !opened {
		archives, held := r.dossier.Policies[v.Policy.ReleaseID.String()]
		if !held {
			return "", fmt.Errorf("the bundles of release %s are missing", v.Policy.ReleaseID)
		}
		if pair, err = signedpair.OpenRelease(archives, r.trust, v.Policy.ReleaseID); err != nil {
			return "", fmt.Errorf("%w: %w", ErrInvalid, err)
		}
		r.policies[v.Policy.ReleaseID] = pair
	}
	if pair.Revisions() != v.Policy.Revisions {
		return "", fmt.Errorf("%w: release %s is not the policy that it was judged by", ErrInvalid, v.Policy.ReleaseID)
	}
	facts, err := pr.ReadFacts(saved)
	if err != nil {
		return "", diag.WithHint(fmt.Errorf("its facts: %w", err), "use a remit that is no older than the server")
	}
	policy := pr.Policy{Cluster: pair.Cluster, Forge: pair.Forge}
	outcome, err := pr.Decide(ctx, policy, facts, v.Time)
	if err != nil {
		return "", err
	}
	if again := resultOf(outcome.ByForgeRules(policy)); again != v.Result {
		return "", diag.WithHint(fmt.Errorf("it was signed as %s, and its facts now give %s", v.Result, again), "check it with the version of remit that the server ran then")
	}
	return facts.Claimed.Title, nil
}
