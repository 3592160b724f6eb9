package signin

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/internal/yamldoc"
)

type digest = [sha256.Size]byte

// Load reads and checks a sign-in file, and the files that it names. Its error lists every fault, by line.
// The new table shares the keys that an earlier one, which may be nil, has fetched.
func Load(file string, earlier *Table) (*Table, error) {
	raw, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read the sign-in file: %w", err)
	}
	docs, err := yamldoc.Parse(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if len(docs) != 1 {
		return nil, diag.WithHint(fmt.Errorf("%s holds %d YAML documents", file, len(docs)), "write the sign-in file as one mapping; docs/sign-in.md has an example")
	}
	l := loader{
		dir: filepath.Dir(file), earlier: cmp.Or(earlier, &Table{}).rings,
		table: &Table{issuers: map[string]*issuer{}, rings: map[ringSettings]*keyring{}, inputs: map[string]digest{file: sha256.Sum256(raw)}},
	}
	if l.faults = yamldoc.Decode(docs[0].Value, &l.config); len(l.faults) == 0 {
		l.build()
	}
	if len(l.faults) > 0 {
		return nil, routing.Unusable("the sign-in file", file, docs[0], l.faults)
	}
	return l.table, nil
}

// Outdated reports whether a file that the table was made from has changed or gone.
func (t *Table) Outdated() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(t.inputs)), func(file string) bool {
		raw, err := os.ReadFile(file)
		return err != nil || sha256.Sum256(raw) != t.inputs[file]
	})
}

// A loader makes a table of a file, and collects the file's faults on the way.
type loader struct {
	config  Config
	dir     string // Where the names of files start from.
	earlier map[ringSettings]*keyring
	table   *Table
	faults  []yamldoc.Fault
}

// A place is a path in the file.
type place []string

func (p place) and(key string) place { return slices.Concat(p, place{key}) }

func (l *loader) fault(at place, message, hint string) {
	l.faults = append(l.faults, yamldoc.Fault{Path: at, Message: message, Hint: hint})
}

func (l *loader) build() {
	l.config.URL = strings.TrimRight(l.config.URL, "/")
	if err := routing.CheckAddress(l.config.URL); err != nil && l.config.URL != "" {
		l.fault(place{"url"}, "url "+err.Error(), diag.Hint(err))
	}
	names, tokens := map[string]bool{}, map[string]string{}
	for i, w := range l.config.Workloads {
		at := place{"workloads", strconv.Itoa(i)}
		r := l.row(w, at)
		if names[w.Name] && w.Name != "" {
			l.fault(at.and("name"), "two rows have the name "+w.Name, "give each its own; rows for one cluster can share a cluster key")
		}
		names[w.Name] = true
		if r.ring == nil {
			continue
		}
		matched := fmt.Sprintf("%p %q %q", r.ring, r.audience, r.conditions)
		if first, taken := tokens[matched]; taken {
			l.fault(at, fmt.Sprintf("the row %s can never match, because the row %s takes the same tokens", w.Name, first),
				"give each cluster its own keys or audience, or remove one of the rows")
		}
		tokens[matched] = w.Name
		l.table.add(r)
	}
	if l.config.People != nil {
		l.table.People = l.provider(*l.config.People, place{"people"})
	}
}

func (t *Table) add(r *row) {
	from := cmp.Or(t.issuers[r.ring.issuer], &issuer{})
	t.rows, from.rows, t.issuers[r.ring.issuer] = append(t.rows, r), append(from.rows, r), from
	if !slices.Contains(from.rings, r.ring) {
		from.rings = append(from.rings, r.ring)
	}
}

func (l *loader) row(w Workload, at place) *row {
	r := &row{grant: l.grant(w, at), audience: cmp.Or(w.Audience, l.config.URL), conditions: l.conditions(w.Claims, at), ring: l.workloadRing(w, at)}
	if r.audience == "" {
		l.fault(at, "the row has no audience", "set url at the top of the file, or give the row an audience")
	}
	owners := ownerClaims[w.Issuer]
	namesAnOwner := func(c condition) bool { return c.namesAnOwner(owners) }
	switch {
	case owners != nil && !slices.ContainsFunc(r.conditions, namesAnOwner):
		l.fault(at.and("claims"), "anybody can get a token from "+w.Issuer+", and these claims do not say whose repository it must be for",
			"add one of "+strings.Join(owners, ", ")+", with the owner written out in full")
	case !slices.ContainsFunc(r.conditions, condition.narrows):
		l.fault(at.and("claims"), "the row would admit every token that its issuer gives for the audience",
			`name the workload under claims, as in sub: "system:serviceaccount:remit-system:remit-agent"`)
	}
	return r
}

func (l *loader) grant(w Workload, at place) api.Token {
	grant := api.Token{Name: w.Name, Role: w.Role, Cluster: w.Cluster}
	if !api.ValidName(w.Name) {
		l.fault(at.and("name"), "the row needs a plain name", api.NameHint)
	}
	switch {
	case !slices.Contains(api.Roles(), string(w.Role)):
		l.fault(at.and("role"), fmt.Sprintf("%q is not a role", w.Role), diag.Choices(string(w.Role), api.Roles()))
	case w.Role != api.RoleAgent && w.Cluster != "":
		l.fault(at.and("cluster"), fmt.Sprintf("a %s is not bound to a cluster", w.Role), "leave out cluster, or use the role agent")
	case w.Cluster != "" && !api.ValidName(w.Cluster):
		l.fault(at.and("cluster"), fmt.Sprintf("%q is not a cluster name", w.Cluster), api.NameHint)
	case w.Role == api.RoleAgent:
		grant.Cluster = cmp.Or(w.Cluster, w.Name)
	}
	return grant
}

func (l *loader) conditions(claims Claims, at place) []condition {
	conditions, faults := conditionsOf(claims)
	for _, fault := range faults {
		l.faults = append(l.faults, fault.Under(at.and("claims")...))
	}
	return conditions
}

func (l *loader) provider(people People, at place) *Provider {
	p := &Provider{Home: l.config.URL, conditions: l.conditions(people.Claims, at), client: oauth2.Config{
		ClientID: people.ClientID, ClientSecret: l.secret(people.ClientSecret, at.and("clientSecret")), RedirectURL: l.config.URL + CallbackPath,
		Scopes: []string{oidc.ScopeOpenID, oidc.ScopeProfile, oidc.ScopeEmail},
	}}
	for _, scope := range people.Scopes {
		if !slices.Contains(p.client.Scopes, scope) {
			p.client.Scopes = append(p.client.Scopes, scope)
		}
	}
	if _, host, _ := strings.Cut(p.Home, "://"); p.Home == "" || strings.ContainsAny(host, "/?#") {
		l.fault(place{"url"}, "people need a url, which has no path", "set it to the server's address in a browser, as in https://remit.example.com")
	}
	if people.ClientID == "" {
		l.fault(at.and("clientID"), "people has no clientID", "register an application with the provider, with the redirect URI "+p.client.RedirectURL)
	}
	if len(people.Claims) == 0 {
		l.fault(at.and("claims"), "people has no claims, which say who may read", `write claims: {groups: NAME}, or claims: {sub: "*"} for everybody who has an account with the provider`)
	}
	if home := l.issuerAddress(people.Issuer, at.and("issuer")); home != nil {
		p.Host, p.ring = home.Host, l.fetchedRing(ringSettings{issuer: people.Issuer}, home, people.CAFile, at)
	}
	return p
}

func (l *loader) secret(s routing.Secret, at place) string {
	if faults := s.Faults(); len(faults) > 0 {
		l.faults = append(l.faults, faults[0].Under(at...))
		return ""
	}
	if s.File != "" && l.read(s.File, at.and("file")) == nil {
		return ""
	}
	text, err := s.ReadIn(l.dir)
	if err != nil {
		l.fault(at, "the secret cannot be read: "+err.Error(), diag.Hint(err))
	}
	return text
}

func (l *loader) path(file string) string {
	if file == "" || filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(l.dir, file)
}

// read returns the text of a file that the sign-in file names, or nil after a fault.
func (l *loader) read(file string, at place) []byte {
	raw, err := os.ReadFile(l.path(file))
	if err == nil {
		l.table.inputs[l.path(file)] = sha256.Sum256(raw)
		raw, err = yamldoc.Text(raw)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		failed.Path = file // The folder that was put before it would make a pasted secret pass for a path.
	}
	if err != nil {
		l.fault(at, fmt.Sprintf("%s cannot be read: %v", at[len(at)-1], redact.FileError(err)), "give the name of a file; one that is not absolute starts from the sign-in file's folder")
		return nil
	}
	return append(raw, '\n')
}
