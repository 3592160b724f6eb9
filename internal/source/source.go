package source

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/cachedir"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/signedpair"
)

// Source is one place to get bundles from. Exactly one of PolicyDir, BundlesDir, Server and Registry is set.
type Source struct {
	PolicyDir  string
	BundlesDir string
	Server     *Connection
	Registry   *Registry

	// CacheDir keeps what PolicyDir compiles to, unless it is empty or lies in one of the Untrusted folders.
	CacheDir  string
	Untrusted []string

	// A signed bundle must meet these.
	TrustFiles  []string
	Channel     string // Empty means the default channel.
	MinSequence uint64
}

// LintError is the refusal of a policy directory.
type LintError struct {
	Dir      string
	Problems []diag.Problem
}

func (e *LintError) Error() string {
	return fmt.Sprintf("the policy in %s fails the lint, so it cannot be used", e.Dir)
}

// FileName is what a gate's bundle is called in a folder.
func FileName(gate bundles.Gate) string { return string(gate) + ".tar.gz" }

// Load returns the bundle of each gate, in order and all from one release.
func (s *Source) Load(ctx context.Context, gates ...bundles.Gate) ([]*bundles.Bundle, error) {
	if s.PolicyDir != "" {
		return s.compile(gates)
	}
	// A release can arrive between two reads, so read again before giving up.
	const attempts = 3
	for attempt := 1; ; attempt++ {
		loaded := make([]*bundles.Bundle, len(gates))
		for i, gate := range gates {
			var err error
			if loaded[i], err = s.signed(ctx, gate); err != nil {
				return nil, err
			}
		}
		if err := checkOneRelease(loaded); err == nil {
			return loaded, nil
		} else if attempt == attempts {
			return nil, err
		}
	}
}

// ClientOptions is for a caller that keeps following a server or a registry. It does not carry MinSequence.
func (s *Source) ClientOptions(gate bundles.Gate) bundles.ClientOptions {
	options := bundles.ClientOptions{Gate: gate, Channel: cmp.Or(s.Channel, bundles.DefaultChannel), TrustFiles: s.TrustFiles}
	if s.Registry != nil {
		s.Registry.follow(&options)
	} else {
		options.Server, options.Token, options.HTTPClient = s.Server.URL, s.Server.Token, s.Server.HTTP
	}
	return options
}

// IsRemote reports whether the bundles come from a server or a registry.
func (s *Source) IsRemote() bool { return s.Server != nil || s.Registry != nil }

func (s *Source) compile(gates []bundles.Gate) ([]*bundles.Bundle, error) {
	fsys, err := PolicyFS(s.PolicyDir)
	if err != nil {
		return nil, err
	}
	cache := cachedir.Open(s.CacheDir, slices.Concat(s.Untrusted, []string{s.PolicyDir})...)
	loaded, problems := bundles.CompileCached(fsys, cache, gates...)
	if loaded == nil {
		return nil, &LintError{s.PolicyDir, problems}
	}
	return loaded, nil
}

func (s *Source) signed(ctx context.Context, gate bundles.Gate) (*bundles.Bundle, error) {
	var bundle *bundles.Bundle
	var err error
	if s.IsRemote() {
		bundle, err = s.pull(ctx, gate)
	} else {
		bundle, err = s.read(gate)
	}
	if err != nil {
		return nil, err
	}
	if sequence := bundle.Info().Sequence; sequence < s.MinSequence {
		err := fmt.Errorf("%w: the %s bundle has sequence %d, and --min-sequence is %d", bundles.ErrOlder, gate, sequence, s.MinSequence)
		return nil, diag.WithHint(err, "the source is stale or was rolled back: fetch or publish the current release")
	}
	return bundle, nil
}

func (s *Source) pull(ctx context.Context, gate bundles.Gate) (*bundles.Bundle, error) {
	client, err := bundles.NewClient(s.ClientOptions(gate))
	if err != nil {
		return nil, err
	}
	if err := client.Pull(ctx); err != nil {
		return nil, err
	}
	return client.Active(), nil
}

func (s *Source) read(gate bundles.Gate) (*bundles.Bundle, error) {
	trust, err := bundles.LoadTrust(s.TrustFiles...)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(s.BundlesDir, FileName(gate))
	signed, err := signedpair.ReadArchive(path)
	if err != nil {
		return nil, diag.WithHint(err, "--bundles takes the folder that 'remit build --out' wrote")
	}
	bundle, err := bundles.Open(signed, bundles.Expect{Trust: trust, Gate: gate, Channel: cmp.Or(s.Channel, bundles.DefaultChannel)})
	if err != nil {
		return nil, fmt.Errorf("refused %s: %w", path, err)
	}
	return bundle, nil
}

func checkOneRelease(loaded []*bundles.Bundle) error {
	for _, bundle := range loaded {
		if first, other := loaded[0].Info(), bundle.Info(); first.Sequence != other.Sequence {
			err := fmt.Errorf("the bundles are from different releases: %s has sequence %d, %s has %d",
				first.Gate, first.Sequence, other.Gate, other.Sequence)
			return diag.WithHint(err, "copy or publish both files of one build")
		}
	}
	return nil
}
