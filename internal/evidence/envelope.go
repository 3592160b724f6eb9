package evidence

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
)

const (
	payloadType   = "application/vnd.in-toto+json"
	statementType = "https://in-toto.io/Statement/v1"
	predicateType = "https://github.com/remit/remit/verdict/v1"
)

// Statement is an in-toto statement. Its subjects are the commits that the change brought.
type Statement struct {
	Type          string    `json:"_type"`
	Subject       []Subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     Verdict   `json:"predicate"`
}

// Subject is a commit.
type Subject struct {
	Name   string `json:"name"`
	Digest struct {
		GitCommit string `json:"gitCommit"`
	} `json:"digest"`
}

// covers reports whether one of the commits starts with prefix.
func (s Statement) covers(prefix string) bool {
	return slices.ContainsFunc(s.Subject, func(subject Subject) bool { return strings.HasPrefix(subject.Digest.GitCommit, prefix) })
}

func digestOf(facts []byte) string {
	if len(facts) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(facts))
}

// Sign makes the envelope of a verdict on some commits. With a nil key it has no signature, and verifies nowhere.
func Sign(v Verdict, commits []string, facts []byte, key *bundles.SigningKey) (api.Envelope, error) {
	v.Facts = digestOf(facts)
	statement := Statement{Type: statementType, PredicateType: predicateType, Predicate: v, Subject: make([]Subject, len(commits))}
	for i, commit := range commits {
		statement.Subject[i].Name, statement.Subject[i].Digest.GitCommit = v.Repository, commit
	}
	payload, err := json.Marshal(statement)
	envelope := api.Envelope{PayloadType: payloadType, Payload: base64.StdEncoding.EncodeToString(payload), Signatures: []api.Signature{}}
	if err != nil || key == nil {
		return envelope, err
	}
	digest := sha256.Sum256(dsse.PAE(payloadType, payload))
	signature, err := key.Signer().Sign(rand.Reader, digest[:], crypto.SHA256)
	envelope.Signatures = append(envelope.Signatures, api.Signature{KeyID: key.ID(), Sig: base64.StdEncoding.EncodeToString(signature)})
	return envelope, err
}

// ErrInvalid marks evidence that is not what a trusted gate signed.
var ErrInvalid = errors.New("the evidence does not verify")

// Open returns an envelope's statement if a trusted key signed it.
func Open(envelope api.Envelope, trust *bundles.Trust) (Statement, error) {
	payload, err := base64.StdEncoding.DecodeString(envelope.Payload)
	if err != nil {
		return Statement{}, fmt.Errorf("%w: its payload is not base64", ErrInvalid)
	}
	digest := sha256.Sum256(dsse.PAE(envelope.PayloadType, payload))
	failure := diag.WithHint(fmt.Errorf("%w: it is not signed", ErrInvalid), "give the gate a key in the routing file, or serve with --key")
	for _, signature := range envelope.Signatures {
		public, trusted := trust.PublicKey(signature.KeyID).(*ecdsa.PublicKey)
		signed, _ := base64.StdEncoding.DecodeString(signature.Sig) // What cannot be read does not match.
		switch {
		case !trusted:
			failure = diag.WithHint(fmt.Errorf("%w: it names the key %.20q, which is not trusted", ErrInvalid, signature.KeyID),
				"if that is the gate's key, or was at the time, give its public half with --trust")
		case ecdsa.VerifyASN1(public, digest[:], signed):
			return ReadUnverified(envelope)
		default:
			failure = fmt.Errorf("%w: its signature does not match, so it was altered", ErrInvalid)
		}
	}
	return Statement{}, failure
}

// ReadUnverified returns an envelope's statement without looking at its signatures.
func ReadUnverified(envelope api.Envelope) (s Statement, err error) {
	payload, err := base64.StdEncoding.DecodeString(envelope.Payload)
	if err == nil {
		err = json.Unmarshal(payload, &s)
	}
	if err != nil || envelope.PayloadType != payloadType || s.Type != statementType || s.PredicateType != predicateType {
		return Statement{}, fmt.Errorf("%w: it is not a verdict of Remit's gate", ErrInvalid)
	}
	return s, nil
}
