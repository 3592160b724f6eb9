package archive

import (
	"crypto/ecdsa"
	"fmt"
	"io/fs"
	"maps"
	"path"
)

// Signed is a bundle whose signature has been verified.
type Signed struct {
	Contents Contents
	Release  Release
	KeyID    string
}

func isModule(name string) bool { return path.Ext(name) == ".rego" }
func isData(name string) bool   { return path.Base(name) == "data.json" }

// checkKinds keeps out the files, such as patches and Wasm, that OPA would act on and Remit would not.
func checkKinds(files map[string][]byte) error {
	for name := range files {
		if !fs.ValidPath(name) || !isModule(name) && !isData(name) {
			return refuse(ErrMalformed, "%q is neither a Rego module nor a data.json", name)
		}
	}
	return nil
}

// Write packs and signs the contents. It sets the release's Format, and never returns an archive that [Read] would refuse.
func Write(c Contents, release Release, keyID string, key *ecdsa.PrivateKey) ([]byte, error) {
	release.Format = Format
	manifest, err := encodeManifest(c, release)
	if err != nil {
		return nil, fmt.Errorf("write manifest: %w", err)
	}
	files := map[string][]byte{manifestName: manifest}
	maps.Copy(files, c.Files)
	if files[signatureName], err = sign(files, c.Gate, keyID, key); err != nil {
		return nil, err
	}
	raw, err := pack(files)
	if err != nil {
		return nil, err
	}
	if _, err := Read(raw, map[string]*ecdsa.PublicKey{keyID: &key.PublicKey}); err != nil {
		return nil, err
	}
	return raw, nil
}

// Read unpacks an archive and verifies it against the keys, which are named by id.
func Read(raw []byte, keys map[string]*ecdsa.PublicKey) (Signed, error) {
	files, err := unpack(raw)
	if err != nil {
		return Signed{}, err
	}
	signature, present := files[signatureName]
	if !present {
		return Signed{}, refuse(ErrUnsigned, "it has no %s", signatureName)
	}
	if max(len(signature), len(files[manifestName])) > maxIndexBytes {
		return Signed{}, refuse(ErrTooLarge, "its manifest or signature is over %d MiB", maxIndexBytes>>20)
	}
	signed, keyID, err := verify(signature, keys)
	if err != nil {
		return Signed{}, err
	}
	delete(files, signatureName)
	contents, release, err := signed.open(files)
	if err != nil {
		return Signed{}, err
	}
	return Signed{Contents: contents, Release: release, KeyID: keyID}, nil
}

// open checks files against the claims, and takes the manifest out of them.
func (c claims) open(files map[string][]byte) (Contents, Release, error) {
	if err := c.checkNames(files); err != nil {
		return Contents{}, Release{}, err
	}
	// Data is parsed for its digest, so it waits until the revision has vouched for its bytes.
	if err := c.checkDigests(files, func(name string) bool { return isModule(name) || name == manifestName }); err != nil {
		return Contents{}, Release{}, err
	}
	manifest, present := files[manifestName]
	if !present {
		return Contents{}, Release{}, refuse(ErrFormat, "it has no %s", manifestName)
	}
	delete(files, manifestName)
	contents := Contents{Gate: c.Scope, Files: files}
	release, err := decodeManifest(manifest, &contents)
	if err != nil {
		return Contents{}, Release{}, err
	}
	if err := checkKinds(files); err != nil {
		return Contents{}, Release{}, err
	}
	return contents, release, c.checkDigests(files, isData)
}
