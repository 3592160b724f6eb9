// Package signin decides who an OpenID Connect token is, by the sign-in file.
//
// [Load] reads the file and contacts nobody. [Table.Admit] gives a workload's
// token the role of the first row that it matches, and [Provider] signs a person
// in. A token is admitted only if a key of the row's own issuer signed it, so
// clusters that share an issuer's name cannot speak for each other. The file is
// the only source of addresses: no address in a token is ever contacted.
package signin

import (
	"encoding/json"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/routing"
)

// Config is the sign-in file.
type Config struct {
	// URL is the server's address in a browser, and the audience of each row that names none.
	URL string `json:"url"`
	// Workloads are the agents and CI jobs that may sign in. The first row that matches a token decides.
	Workloads []Workload `json:"workloads"`
	People    *People    `json:"people"`
}

// Workload gives a role to the tokens of one issuer that have an audience and some claims.
type Workload struct {
	// Name stands for the row in logs and in the audit trail.
	Name string `json:"name" jsonschema:"required"`
	// Issuer is the token's iss claim. With inCluster it defaults to that of the server's own cluster.
	Issuer string `json:"issuer"`
	// Audience must be in the token's aud claim. It defaults to url.
	Audience string   `json:"audience"`
	Claims   Claims   `json:"claims" jsonschema:"required"`
	Role     api.Role `json:"role" jsonschema:"required"`
	// Cluster is the only one that an agent may report for. It defaults to the row's name.
	Cluster string `json:"cluster"`

	// Keys is the JSON Web Key Set of an issuer that the server cannot reach.
	Keys KeySet `json:"keys"`
	// KeysFile names a file that holds the key set.
	KeysFile string `json:"keysFile"`
	// KeysURL is where the key set is published, if not where the issuer's discovery document says.
	KeysURL string `json:"keysURL"`
	// InCluster fetches the key set from the API server of the cluster that the server runs in.
	InCluster bool `json:"inCluster"`
	// CAFile holds the authorities that vouch for the host of the keys, in place of the system's.
	CAFile string `json:"caFile"`
	// TokenFile holds a bearer token for the host of the keys. A Kubernetes API server asks for one.
	TokenFile string `json:"tokenFile"`
}

// People is the OpenID Connect provider with which people sign in to the pages, as readers.
type People struct {
	Issuer   string `json:"issuer" jsonschema:"required"`
	ClientID string `json:"clientID" jsonschema:"required"`
	// ClientSecret is left out for a public client.
	ClientSecret routing.Secret `json:"clientSecret"`
	// Scopes are asked for beside openid, profile and email.
	Scopes []string `json:"scopes"`
	Claims Claims   `json:"claims" jsonschema:"required"`
	// CAFile holds the authorities that vouch for the provider, in place of the system's.
	CAFile string `json:"caFile"`
}

// Claims must all hold. Each is a value in which * stands for any text, a list
// of such values of which one must match, or a mapping of nested claims.
type Claims map[string]any

// KeySet is the text of a JSON Web Key Set.
type KeySet string

// UnmarshalJSON takes the key set with or without quotes, since pasted JSON is also YAML.
func (k *KeySet) UnmarshalJSON(raw []byte) error {
	text := string(raw)
	_ = json.Unmarshal(raw, &text) // A mapping stays as its JSON.
	*k = KeySet(text)
	return nil
}
