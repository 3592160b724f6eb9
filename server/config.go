package server

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/isolate"
)

// Config is a server's settings. Each field is a flag of remit serve.
type Config struct {
	Storage
	Listen          string
	TLSCert, TLSKey string
	AnonymousRead   bool

	// KeyFile signs what the server builds. TrustFiles verify what is uploaded, beside that key.
	KeyFile    string
	TrustFiles []string

	// Policy is a directory or git URL to follow. Without one, releases arrive by upload only.
	Policy      string
	Ref, Subdir string
	GitToken    string
	Channel     string        // Where builds go. Empty means stable.
	Poll        time.Duration // Zero suits the kind of source.
	TestBudget  time.Duration // Zero means the default of remit test.
	// BuildMemoryMiB limits the process that builds the policy. Zero means 1024, or half of a smaller container.
	BuildMemoryMiB int

	// Routing is the file that says where denials are traced and told. Without it they are only recorded.
	Routing string
	// SignIn is the file that says which OIDC tokens are admitted, and how people sign in to the pages.
	SignIn string

	Log *slog.Logger // Nil discards.
}

func (c Config) validate() error {
	switch {
	case c.Policy == "" && c.KeyFile == "" && len(c.TrustFiles) == 0:
		return diag.WithHint(errors.New("the server would have nothing to serve"),
			"pass --policy and --key to build releases here, or --trust to accept them from remit publish")
	case c.Policy != "" && c.KeyFile == "":
		return diag.WithHint(errors.New("--policy needs --key, to sign what is built"), "make a key pair with: remit keygen --out DIR")
	case c.Policy == "" && (c.Ref != "" || c.Subdir != ""):
		return errors.New("--ref and --subdir need --policy")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case c.Poll < 0 || c.TestBudget < 0:
		return errors.New("--poll and --test-budget cannot be negative")
	case c.BuildMemoryMiB != 0 && c.BuildMemoryMiB < isolate.MinMemoryMiB:
		return fmt.Errorf("--build-memory-mib is under %d, which a build needs to start", isolate.MinMemoryMiB)
	}
	return bundles.CheckChannel(c.Channel)
}
