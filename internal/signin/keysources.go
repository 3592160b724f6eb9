package signin

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/routing"
)

const (
	// serviceAccountDir is where the kubelet mounts a Pod's credentials.
	serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount/"
	keysHint          = "for a cluster, use the output of: kubectl get --raw /openid/v1/jwks"
)

// ringSettings is everything that a keyring is made from. Rows that agree on it share one.
type ringSettings struct {
	issuer, keys, address, authorities, tokenFile string
}

// workloadRing returns the keyring of a row, or nil after a fault.
func (l *loader) workloadRing(w Workload, at place) *keyring {
	ways := slices.DeleteFunc([]bool{w.Keys != "", w.KeysFile != "", w.KeysURL != "", w.InCluster}, func(given bool) bool { return !given })
	inFile := w.Keys != "" || w.KeysFile != ""
	switch {
	case len(ways) > 1:
		l.fault(at, "the row has more than one of keys, keysFile, keysURL and inCluster", "keep one")
	case inFile && (w.CAFile != "" || w.TokenFile != ""):
		l.fault(at, "caFile and tokenFile are for fetching keys, and this row's keys are given", "leave them out")
	case w.InCluster:
		return l.ownClusterRing(w, at)
	case w.Issuer == "":
		l.fault(at, "the row has no issuer", "give the iss claim of its tokens; a cluster's is in: kubectl get --raw /.well-known/openid-configuration")
	case w.Keys != "":
		return l.givenRing(w.Issuer, []byte(w.Keys), at.and("keys"))
	case w.KeysFile != "":
		return l.givenRing(w.Issuer, l.read(w.KeysFile, at.and("keysFile")), at.and("keysFile"))
	default:
		return l.publishedRing(w, at)
	}
	return nil
}

func (l *loader) givenRing(issuer string, text []byte, at place) *keyring {
	if text == nil {
		return nil
	}
	keys, err := parseKeys(text)
	if err != nil {
		l.fault(at, at[len(at)-1]+" cannot be used: "+err.Error(), keysHint)
		return nil
	}
	settings := ringSettings{issuer: issuer, keys: strings.TrimSpace(string(text))}
	return l.keep(settings, &keyring{issuer: issuer, keys: keys})
}

func (l *loader) publishedRing(w Workload, at place) *keyring {
	key := "keysURL"
	if w.KeysURL == "" {
		key = "issuer"
	}
	home := l.issuerAddress(cmp.Or(w.KeysURL, w.Issuer), at.and(key))
	if home == nil {
		return nil
	}
	return l.fetchedRing(ringSettings{issuer: w.Issuer, address: w.KeysURL, tokenFile: l.path(w.TokenFile)}, home, w.CAFile, at)
}

// ownClusterRing asks the API server for its keys directly, since its issuer is often an address that Pods cannot reach.
func (l *loader) ownClusterRing(w Workload, at place) *keyring {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		l.fault(at.and("inCluster"), "inCluster needs a Pod, and KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not both set", "give the row the cluster's issuer and keys instead")
		return nil
	}
	w.KeysURL = "https://" + net.JoinHostPort(host, port) + "/openid/v1/jwks"
	w.CAFile, w.TokenFile = cmp.Or(w.CAFile, serviceAccountDir+"ca.crt"), cmp.Or(w.TokenFile, serviceAccountDir+"token")
	own, err := issuerOf(l.path(w.TokenFile))
	if err != nil {
		l.fault(at.and("inCluster"), "inCluster needs the server's own service-account token: "+err.Error(), "set automountServiceAccountToken: true on the server's Pod")
		return nil
	}
	w.Issuer = cmp.Or(w.Issuer, own)
	return l.publishedRing(w, at)
}

func issuerOf(tokenFile string) (string, error) {
	raw, err := readToken(tokenFile)
	if err != nil {
		return "", err
	}
	token, err := parseToken(raw)
	if err == nil && token.issuer == "" {
		err = errors.New("the token names no issuer")
	}
	return token.issuer, err
}

// issuerAddress returns an address that keys may be fetched from, or nil after a fault.
func (l *loader) issuerAddress(text string, at place) *url.URL {
	key := at[len(at)-1]
	if err := routing.CheckAddress(text); err != nil {
		l.fault(at, key+" "+err.Error(), diag.Hint(err))
		return nil
	}
	address, _ := url.Parse(text) // It has just been checked.
	switch {
	case address.RawQuery != "" && key == "issuer":
		l.fault(at, "issuer has a query", "write it exactly as the iss claim of its tokens")
	case address.Scheme != "https" && !isLoopback(address):
		l.fault(at, key+" is not https, so whoever is on the way could supply the keys", "use https, with caFile for an authority of your own")
	default:
		return address
	}
	return nil
}

func (l *loader) fetchedRing(settings ringSettings, home *url.URL, caFile string, at place) *keyring {
	var authorities []byte
	if caFile != "" {
		if authorities = l.read(caFile, at.and("caFile")); authorities == nil {
			return nil
		}
	}
	client, err := newClient(home, authorities, settings.tokenFile)
	if err != nil {
		l.fault(at.and("caFile"), "caFile cannot be used: "+err.Error(), "give the certificate of the authority that issued the host's")
		return nil
	}
	settings.authorities = string(authorities)
	return l.keep(settings, &keyring{issuer: settings.issuer, address: settings.address, client: client})
}

// keep returns the keyring that already has these settings, or else the new one.
func (l *loader) keep(settings ringSettings, fresh *keyring) *keyring {
	l.table.rings[settings] = cmp.Or(l.table.rings[settings], l.earlier[settings], fresh)
	return l.table.rings[settings]
}
