package github_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/internal/forge/github"
	"github.com/remit/remit/internal/releasetest"
)

func TestAnAppsKeyIsAnRSAPrivateKeyInEitherEncoding(t *testing.T) {
	pkcs1 := forgetest.NewFake(t, forge.GitHub).InstallApp(t, time.Hour)
	want, err := github.ParseAppKey(pkcs1)
	releasetest.Check(t, err)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(want)
	releasetest.Check(t, err)
	if got, err := github.ParseAppKey(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8}))); err != nil || !want.Equal(got) {
		t.Errorf("the key in PKCS #8 was not read as the same key: %v", err)
	}
	for name, text := range map[string]string{
		"an empty file":           "",
		"half a key":              pkcs1[:len(pkcs1)/2],
		"a public key":            string(pem.EncodeToMemory(&pem.Block{Type: "RSA PUBLIC KEY", Bytes: x509.MarshalPKCS1PublicKey(&want.PublicKey)})),
		"a key for Remit bundles": string(releasetest.NewKey(t).PrivatePEM),
	} {
		if _, err := github.ParseAppKey(text); err == nil || err.Error() != "the GitHub App's key is not an RSA private key in PEM" {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestAFailedRenewalHandsOutNoOldToken(t *testing.T) {
	fake := forgetest.NewFake(t, forge.GitHub)
	key, err := github.ParseAppKey(fake.InstallApp(t, 10*time.Minute))
	releasetest.Check(t, err)
	app, config := &github.App{ID: forgetest.AppID}, fake.Config()
	config.Token = ""
	if signed, err := app.SignIn(t.Context(), config, key); err != nil || signed.Token == "" || signed.Self.Login != forgetest.AppBot {
		t.Fatalf("signed in as %v: %v", signed.Self, err)
	}
	fake.InstallApp(t, time.Hour) // This replaces the App's key.
	signed, err := app.SignIn(t.Context(), config, key)
	if signed.Token != "" || !forge.IsStatus(err, http.StatusUnauthorized) || !strings.Contains(diag.Hint(err), "check the App's id and key") {
		t.Errorf("got the token %q and %v with the hint %q", signed.Token, err, diag.Hint(err))
	}
}
