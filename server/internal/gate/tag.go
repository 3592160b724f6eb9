package gate

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/internal/signedtag"
	"github.com/remit/remit/server/internal/store"
)

// tagState is where the tag belongs.
type tagState struct {
	// Commit is where the statement with that Serial ends.
	Commit string `json:"commit"`
	Serial int64  `json:"serial"`
	// Object is the signed tag. It is stored before it is pushed, so that the gate never finds one of its own that it does not know.
	Object string `json:"object,omitempty"`
	// Pushed is the id of the tag that the gate last saw in place.
	Pushed string `json:"pushed,omitempty"`

	// Examined is the last statement that was weighed, and HeldAt the first commit that the tag cannot pass.
	Examined int64  `json:"examined,omitempty"`
	HeldAt   string `json:"heldAt,omitempty"`
	// Told are the teams that heard of it.
	Told []string `json:"told,omitempty"`
	// Passes keeps what [weighing.passes] found, for as long as the tag is held.
	Passes map[string]bool `json:"passes,omitempty"`
	// Retry is when to weigh again after a failure.
	Retry time.Time `json:"retry,omitzero"`
}

func (r *repository) tagRef() string { return "refs/tags/" + r.gate.Tag.Name }

// tagKey reads the key as it is now, and ties it to this tag for good. Flux takes
// any tag that the key signed, whatever its name, so a second use would open the first.
func (r *repository) tagKey(ctx context.Context) (*signedtag.Key, error) {
	text, err := r.Routing.Read(r.gate.Tag.Key)
	if err != nil {
		return nil, err
	}
	key, err := signedtag.ParseKey(text)
	if err != nil {
		return nil, fmt.Errorf("the tag's key: %w", err)
	}
	setting := "gate-key/" + key.Fingerprint()
	use := fmt.Sprintf("%s of %s", cmp.Or(r.gate.Tag.Branch, "the default branch"), r.id)
	earlier, err := r.DB.Setting(ctx, setting)
	if err == nil && earlier == "" {
		err = r.DB.Update(ctx, func(tx *store.Tx) error { return tx.SetSetting(ctx, setting, use) })
	}
	if err == nil && earlier != "" && earlier != use {
		err = diag.WithHint(fmt.Errorf("the tag's key already serves %s, and one key serves one branch", earlier), "make another with: remit keygen --kind tag --out DIR")
	}
	return key, err
}

// checkTagBranch ties a tag that follows the default branch to the one that it first followed.
// Otherwise whoever can make another branch the default could have its tip signed on trust.
func (b *branch) checkTagBranch(ctx context.Context) error {
	if !b.tagged || b.gate.Tag.Branch != "" {
		return nil
	}
	setting := "gate-tag-branch/" + b.id
	first, err := b.DB.Setting(ctx, setting)
	switch {
	case err != nil || first == b.name:
		return err
	case first == "":
		return b.DB.Update(ctx, func(tx *store.Tx) error { return tx.SetSetting(ctx, setting, b.name) })
	}
	return diag.WithHint(fmt.Errorf("the tag follows %s, and the default branch is now %s, so the tag stays where it is", first, b.name),
		"make "+first+" the default again, or name the branch in gate.tag.branch and give it a new key")
}

// foundTag is the tag as the forge has it. Its id is empty if there is none.
type foundTag struct {
	id string
	// signed is set if the gate's key signed it, under this name.
	signed *signedtag.Tag
	object string
}

func (b *branch) findTag(ctx context.Context) (found foundTag, err error) {
	refs, err := gitrepo.Open(b.Dir).RemoteRefs(ctx, b.remote(), b.tagRef())
	for _, ref := range refs {
		if ref.Name == b.tagRef() {
			found.id = ref.ID
		}
	}
	if err != nil || found.id == "" {
		return found, err
	}
	if found.object = b.state.Tag.Object; !signedtag.HasID(found.object, found.id) {
		repo, err := b.mirror(ctx, b.tip)
		if err == nil {
			err = repo.FetchFrom(ctx, b.remote(), 0, b.tagRef())
		}
		if err != nil {
			return found, err
		}
		object, _ := repo.Run(ctx, "cat-file", "tag", found.id) // It fails for a tag that is not annotated.
		found.object = string(object)
	}
	key, err := b.tagKey(ctx)
	if err != nil {
		return found, err
	}
	if tag, ok := key.Verify(found.object); ok && tag.Name == b.gate.Tag.Name {
		found.signed = &tag
	}
	return found, nil
}

// keepTag moves the tag as far as the statements allow, and makes the forge show it there.
func (b *branch) keepTag(ctx context.Context) error {
	found, err := b.findTag(ctx)
	if err != nil {
		return err
	}
	key, err := b.tagKey(ctx)
	if err != nil {
		return err
	}
	last, verified := key.Verify(b.state.Tag.Object)
	renamed := verified && last.Name != b.gate.Tag.Name
	if found.signed != nil && found.signed.Sequence > last.Sequence {
		if err := b.adopt(ctx, found); err != nil {
			return err
		}
	}
	// The next tag is signed only once the last is in place, so anything else there is somebody else's doing.
	if b.state.Tag.Object != "" && !renamed {
		if err := b.pushTag(ctx, &found); err != nil {
			return err
		}
	}
	if err := b.advance(ctx); err != nil {
		return err
	}
	tag := &b.state.Tag
	if ours, ok := key.Verify(tag.Object); !ok || ours.Commit != tag.Commit || ours.Name != b.gate.Tag.Name {
		next := signedtag.Tag{Name: b.gate.Tag.Name, Commit: tag.Commit, Sequence: max(time.Now().UnixMilli(), ours.Sequence+1)}
		if tag.Object, err = key.Sign(next, "The forge rules pass on "+b.name+" up to here."); err != nil {
			return err
		}
		if err := b.commit(ctx, nil); err != nil {
			return err
		}
	}
	return b.pushTag(ctx, &found)
}

// adopt takes over a tag of the gate's that is newer than any it remembers, as
// after a restore of the database. Moving that one back would undo a deploy.
func (b *branch) adopt(ctx context.Context, found foundTag) error {
	covered, err := b.DB.CoveredCommits(ctx, b.id, b.name, found.signed.Commit, 0)
	if err != nil {
		return err
	}
	if len(covered) == 0 && b.state.Last == b.tip {
		return nil // It is from before the record began.
	}
	if len(covered) == 0 {
		return fmt.Errorf("the tag %s is at %s, which no statement covers yet", b.gate.Tag.Name, forge.Short(found.signed.Commit))
	}
	b.state.Tag = tagState{Commit: found.signed.Commit, Serial: covered[0].Serial, Object: found.object, Pushed: found.id}
	return b.commit(ctx, nil)
}

// pushTag puts the stored tag in the place of the one that was found, and reports it if that was not the gate's last.
func (b *branch) pushTag(ctx context.Context, found *foundTag) error {
	tag, was := &b.state.Tag, *found
	if !signedtag.HasID(tag.Object, found.id) {
		repo, err := b.mirror(ctx, tag.Commit)
		if err != nil {
			return err
		}
		found.id, err = repo.PushTag(ctx, b.remote(), b.tagRef(), tag.Object, was.id)
		// GitLab lets nobody move a protected tag, but lets a Maintainer delete one through the API.
		if deleter, ok := b.client.(tagDeleter); ok && err != nil && strings.Contains(err.Error(), "Protected tags cannot be updated") {
			if err = deleter.DeleteTag(ctx, b.gate.Tag.Name); err == nil {
				found.id, err = repo.PushTag(ctx, b.remote(), b.tagRef(), tag.Object, "")
			}
		}
		if err != nil {
			return diag.WithHint(err, "the forge token needs write access to the repository, and the tag's protection must allow its account")
		}
	}
	if found.id == tag.Pushed && was.id == tag.Pushed {
		return nil
	}
	// The lack of a tag is news only if the gate has seen this one in place.
	tampered := was.id != found.id && was.id != tag.Pushed && (was.id != "" || found.id == tag.Pushed)
	tag.Pushed = found.id
	return b.commit(ctx, func(tx *store.Tx) error {
		if !tampered {
			return nil
		}
		b.metrics.corrections.WithLabelValues(b.place.Repo, "tag").Inc()
		what := "replaced with one that the gate did not sign"
		if was.id == "" {
			what = "deleted"
		} else if was.signed != nil {
			what = "moved back to " + forge.Short(was.signed.Commit) + " with an earlier signed tag, which a reconciler will have accepted if it looked"
		}
		return b.report(ctx, tx, "tag-corrected", notice.Alert{
			Title: "somebody else changed the gate's tag",
			Text: fmt.Sprintf("The tag %s of %s was %s.\nIt is at %s again. Protect the tag, so that only the gate can push it.",
				b.gate.Tag.Name, b.place.Repo, what, forge.Short(tag.Commit)),
		}, nil)
	})
}

type tagDeleter interface {
	DeleteTag(ctx context.Context, name string) error
}
