package packs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	ruleFile   = "cluster/no_wildcard_roles/rule.rego"
	fixture    = "cluster/no_wildcard_roles/fixtures.yaml"
	helperFile = "lib/authority/authority.rego"
)

// policy is a folder to which the rbac pack is added.
type policy struct {
	*testing.T
	dir string
}

func newPolicy(t *testing.T) policy {
	t.Parallel()
	return policy{t, filepath.Join(t.TempDir(), "policy")}
}

func (p policy) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// add adds the pack, after change has turned it into another version.
func (p policy) add(update bool, change func(files map[string][]byte)) (*Plan, error) {
	packs, err := Named("rbac")
	p.must(err)
	if change != nil {
		change(packs[0].Files)
	}
	plan, err := NewPlan(p.dir, packs, update)
	if err != nil {
		return nil, err
	}
	return plan, plan.Apply()
}

func (p policy) wantText(update bool, change func(files map[string][]byte), words ...string) *Plan {
	p.Helper()
	plan, err := p.add(update, change)
	p.must(err)
	for _, want := range words {
		if !strings.Contains(plan.Text(), want) {
			p.Errorf("want %q in:\n%s", want, plan.Text())
		}
	}
	return plan
}

func (p policy) read(name string) string {
	content, err := os.ReadFile(filepath.Join(p.dir, name))
	if !errors.Is(err, fs.ErrNotExist) {
		p.must(err)
	}
	return string(content)
}

func (p policy) write(name, text string) {
	p.must(os.MkdirAll(filepath.Dir(filepath.Join(p.dir, name)), 0o777))
	p.must(os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o666))
}

func olderVersion(files map[string][]byte) {
	for _, name := range []string{ruleFile, helperFile} {
		files[name] = append(files[name], "\n# older\n"...)
	}
	files["cluster/no_wildcard_roles/gone.yaml"] = files[fixture]
	delete(files, fixture)
}

func TestAPackBringsOnlyTheHelpersThatItImports(t *testing.T) {
	p := newPolicy(t)
	p.wantText(false, nil, "Added rbac to "+p.dir+": 3 rules.")
	if p.read(helperFile) == "" || p.read("lib/quantity/quantity.rego") != "" {
		t.Error("want lib/authority, and not lib/quantity")
	}
	p.wantText(false, nil, "already has rbac, and it is up to date")
}

func TestANewerVersionIsShownAndTakenOnRequest(t *testing.T) {
	p := newPolicy(t)
	p.wantText(false, olderVersion)
	mine := p.read(helperFile) + "\n# mine\n"
	p.write(helperFile, mine)

	plan := p.wantText(false, nil, ruleFile+": this Remit has a newer version", fixture+": this Remit has a newer version",
		helperFile+": you edited it, and this Remit has a newer version", "gone.yaml: no pack has it any more", "--update to take the newer version of 2 files")
	if !strings.Contains(plan.Diff(), "\n-# older\n") || !strings.Contains(p.read(ruleFile), "# older") || p.read(fixture) != "" {
		t.Errorf("want a diff and no file changed, got:\n%s", plan.Diff())
	}

	p.wantText(true, nil, ruleFile+": updated", fixture+": updated")
	if strings.Contains(p.read(ruleFile), "# older") || p.read(fixture) == "" || p.read(helperFile) != mine {
		t.Error("want the unedited files updated, and the edit kept")
	}
}

func TestEditsAndDeletionsSurviveAnUpdate(t *testing.T) {
	p := newPolicy(t)
	p.wantText(false, nil)
	mine := p.read(ruleFile) + "\n# mine\n"
	p.write(ruleFile, mine)
	p.must(os.Remove(filepath.Join(p.dir, fixture)))
	p.wantText(true, nil, ruleFile+": you edited it; kept", fixture+": you deleted it")

	p.must(os.Remove(filepath.Join(p.dir, RecordFile)))
	p.wantText(true, nil, ruleFile+": it differs from the pack's")
	p.must(os.Remove(filepath.Join(p.dir, RecordFile)))
	p.wantText(true, nil, "already has rbac, with the differences")
	if p.read(ruleFile) != mine {
		t.Error("the edit was overwritten")
	}
}

func TestOtherLineEndsAreNoEdit(t *testing.T) {
	p := newPolicy(t)
	p.wantText(false, olderVersion)
	for _, name := range []string{ruleFile, RecordFile} {
		p.write(name, "\ufeff"+strings.ReplaceAll(p.read(name), "\n", "\r\n"))
	}
	p.wantText(true, nil, ruleFile+": updated")
}

func TestNothingIsWrittenIfThePolicyWouldBreak(t *testing.T) {
	p := newPolicy(t)
	p.write(helperFile, "package remit.lib.authority\n\nmine := 1\n")
	if _, err := p.add(false, nil); err == nil || !strings.Contains(err.Error(), "authority.granted") {
		t.Errorf("got %v", err)
	}
	if p.read(ruleFile) != "" || p.read(RecordFile) != "" {
		t.Error("files were written")
	}
}

func TestAnErrorThatWasThereIsNoObstacle(t *testing.T) {
	p := newPolicy(t)
	p.write("remit.yaml", "rules: {no-such-rule: {enforcement: warn}}\n")
	p.wantText(false, nil, "Added rbac")
}

func TestADamagedRecordIsLocated(t *testing.T) {
	p := newPolicy(t)
	p.write(RecordFile, recordHeader+"<<<<<<< HEAD\n")
	if _, err := p.add(false, nil); err == nil || !strings.Contains(err.Error(), RecordFile+":2: ") {
		t.Errorf("got %v", err)
	}
}
