package storetest

import (
	"errors"
	"testing"

	"github.com/remit/remit/server/internal/store"
)

const setting = "colour"

func set(t *testing.T, db *store.Store, value string) {
	t.Helper()
	if err := db.Update(t.Context(), func(tx *store.Tx) error { return tx.SetSetting(t.Context(), setting, value) }); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, db *store.Store, want string) {
	t.Helper()
	if got, err := db.Setting(t.Context(), setting); got != want || err != nil {
		t.Errorf("the setting is %q, %v, want %q", got, err, want)
	}
}

func TestEachOpenGivesADatabaseOfItsOwn(t *testing.T) {
	first := Open(t)
	set(t, first, "red")
	second := Open(t)
	expect(t, second, "")
	set(t, second, "blue")
	expect(t, first, "red")
}

func TestAnOpenersConnectionsShareOneDatabaseAndCloseApart(t *testing.T) {
	connect := Opener(t)
	first, second := connect(), connect()
	set(t, first, "red")
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	expect(t, second, "red")
	expect(t, connect(), "red")
}

func TestADatabaseIsClosedWhenItsTestEnds(t *testing.T) {
	var db *store.Store
	if !t.Run("it works during the test", func(t *testing.T) {
		db = Open(t)
		set(t, db, "red")
	}) || db == nil {
		return
	}
	if got, err := db.Setting(t.Context(), setting); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("after the test the setting is %q, %v, want %v", got, err, store.ErrUnavailable)
	}
}
